"""The most that the readers take. docs/reference/formats.md states each of these."""

MAX_FILE_BYTES = 2 * 2**30
MAX_UNPACKED_BYTES = 2**30
MAX_CONVERTER_BYTES = 2**30  # of memory, for the process that opens a workbook or a Parquet file
MAX_SHEET_CELLS = 20_000_000
MAX_ROWS = 5_000_000
MAX_LABELS = 50_000_000  # in a file; each takes 10 bytes of memory while conflicts are looked for
MAX_COLUMNS = 1_000
MAX_CELL_CHARS = 2_000_000
MAX_ROW_CHARS = 16_000_000
MAX_NESTING = 60  # Jev takes 64 levels, and the request itself uses some
MAX_PROBLEMS = 100

MAX_CONFIG_BYTES = 2**20
MAX_CONFIG_VALUES = 200_000  # counted with YAML aliases expanded
MAX_YAML_TOKENS = 30_000  # keys, values and the signs between them; JSON is read a hundred times faster
MAX_QUESTIONS = MAX_COLUMNS  # a dataset cannot label more
MAX_OPTIONS = 255
MAX_TAGS = 255  # in one column
MAX_LEVELS = 10
