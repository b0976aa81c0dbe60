from tests.settlement.conftest import fresh, net

__all__ = ["fresh", "net"]
