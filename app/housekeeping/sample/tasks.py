from app.core.db.tables.jobs import JobKind
from app.core.jobs.turns import handler
from app.housekeeping.sample.service import add_sample, discard_sample

handler(JobKind.SAMPLE, discard_sample)(add_sample)
