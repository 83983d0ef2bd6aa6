"""The one AWS configuration that boto3, PyArrow and Delta are all given, so that none can go to another endpoint."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from pyarrow import fs

from ..errors import InputError, missing_extra

# As PyArrow, botocore and Delta word a fault that another try may not meet.
PASSING_S3_FAULT = re.compile(
    r"AWS Error (NETWORK_CONNECTION|REQUEST_TIMEOUT|SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAIL)"
    r"|\b(HTTP status|status code:) (408|429|5\d\d)\b|\b(RequestTimeout|SlowDown)\b|error sending request"
)


@dataclass(frozen=True)
class AwsSettings:
    """What botocore makes of the `AWS_*` variables and the profile. `endpoint` is None for AWS's own."""

    session: Any
    client: Any
    endpoint: str | None
    region: str
    ca_bundle: str | None
    virtual_hosts: bool

    def credentials(self) -> tuple[str, str, str | None] | None:
        """The access key, secret and token, renewed if they are about to expire. None for anonymous access."""
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            found = self.session.get_credentials()
            return tuple(found.get_frozen_credentials())[:3] if found else None
        except (BotoCoreError, ClientError) as error:
            raise _unusable(error) from None

    def region_of(self, bucket: str) -> str:
        """The bucket's own region, since only boto3 follows AWS's redirect to it."""
        return self.region if self.endpoint else _bucket_region(self, bucket)

    def filesystem(self, bucket: str) -> fs.FileSystem:
        return _filesystem(self, self.region_of(bucket), self.credentials())

    def delta_options(self, bucket: str) -> dict[str, str]:
        """These settings as the `storage_options` of a Delta table."""
        access_key, secret, token = self.credentials() or (None, None, None)
        options = {
            "aws_region": self.region_of(bucket),
            "aws_endpoint_url": self.endpoint,
            "aws_allow_http": self.endpoint and "true",
            "aws_virtual_hosted_style_request": self.virtual_hosts and not self.endpoint and "true",
            "aws_access_key_id": access_key,
            "aws_secret_access_key": secret,
            "aws_session_token": token,
            "aws_skip_signature": not access_key and "true",
        }
        return {name: value for name, value in options.items() if isinstance(value, str)}


def aws_settings() -> AwsSettings:
    """The settings that the environment gives now. Finding them sends nothing to S3."""
    return _resolve(tuple((name, os.environ[name]) for name in os.environ if name.startswith(("AWS_", "HOME"))))


@lru_cache(4)
def _resolve(_environment: tuple[tuple[str, str], ...]) -> AwsSettings:
    try:
        from botocore import UNSIGNED
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session
    except ImportError:
        raise missing_extra("Using S3", "s3") from None
    try:
        session = Session()
        region = os.environ.get("AWS_REGION") or session.get_config_variable("region") or "us-east-1"
        signing = Config() if session.get_credentials() else Config(signature_version=UNSIGNED)
        client = session.create_client("s3", region, config=signing)
        usual = Config(signature_version=UNSIGNED, ignore_configured_endpoint_urls=True, use_fips_endpoint=False)
        is_aws = client.meta.endpoint_url == session.create_client("s3", region, config=usual).meta.endpoint_url
        ca_bundle = session.get_config_variable("ca_bundle")
    except (BotoCoreError, ValueError) as error:
        raise _unusable(error) from None
    virtual_hosts = (client.meta.config.s3 or {}).get("addressing_style") == "virtual"
    return AwsSettings(session, client, None if is_aws else client.meta.endpoint_url, region, ca_bundle, virtual_hosts)


@lru_cache(16)
def _bucket_region(settings: AwsSettings, bucket: str) -> str:
    from botocore.exceptions import BotoCoreError, ClientError

    with suppress(BotoCoreError):  # the request that follows will fail in the same way, and say so
        try:
            reply = settings.client.head_bucket(Bucket=bucket)
        except ClientError as error:  # a refusal names the region too
            reply = error.response
        return reply["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region", settings.region)
    return settings.region


@lru_cache(8)  # each keeps its own connections
def _filesystem(settings: AwsSettings, region: str, credentials: tuple[str, str, str | None] | None) -> fs.FileSystem:
    options: dict[str, Any] = {"anonymous": True}
    if credentials:
        options = dict(zip(("access_key", "secret_key", "session_token"), credentials, strict=True))
    if settings.endpoint:
        url = urlsplit(settings.endpoint)
        options |= {"scheme": url.scheme, "endpoint_override": url.netloc + url.path.rstrip("/")}
    return fs.S3FileSystem(
        region=region,
        tls_ca_file_path=settings.ca_bundle,
        force_virtual_addressing=settings.virtual_hosts,
        allow_delayed_open=True,  # a small file is then one request, not three
        **options,
    )


def _unusable(error: Exception) -> InputError:
    return InputError(f"Cannot use the AWS settings: {error}. Check the AWS_* variables and the profile.")
