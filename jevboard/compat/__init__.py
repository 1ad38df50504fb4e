"""jev-eval's functions and result shapes, on Jevboard's readers, client and arithmetic. Import them from `jevboard`."""
