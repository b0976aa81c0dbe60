from tests.support.model import model_folder  # noqa: F401
