from app.db.tables.jobs import JobKind
from app.jobs.turns import handler
from app.sample.service import add_sample, discard_sample

handler(JobKind.SAMPLE, discard_sample)(add_sample)
