import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from feedline import _native

# Keep libraries off the network and quiet.
os.environ.update(
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On any system, this keeps Ray to loopback.
    GLOO_SOCKET_IFNAME="lo",
    HF_HUB_OFFLINE="1",
    TF_CPP_MIN_LOG_LEVEL="3",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def samples():
    """Public sample files, which are kept outside the repository because of their licences."""
    default = Path(__file__).resolve().parents[2] / "shared" / "samples"
    folder = Path(os.environ.get("FEEDLINE_SAMPLES", default))
    if not folder.is_dir():
        pytest.skip("set FEEDLINE_SAMPLES to the folder of public sample files")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(params=["fastest", "portable"])
def kernels(request):
    """Runs a test with and without the instructions that not every processor has."""
    _native.use_portable_kernels(request.param == "portable")
    yield
    _native.use_portable_kernels(False)
