from hypothesis import HealthCheck, settings
from servers import postgres_server, postgres_url, s3_bucket, s3_server  # noqa: F401

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
