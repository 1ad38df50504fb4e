"""Files in and out: labeled data, question configs and jev-eval caches."""
