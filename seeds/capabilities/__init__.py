"""Export the public interface for capability plug-ins."""

from seeds.capabilities.interface import Assessment, Capability, Result, Strictness, Task

__all__ = ["Assessment", "Capability", "Result", "Strictness", "Task"]
