"""What a backend does."""

from collections.abc import Mapping
from typing import Any

from feedline.layouts import Batch


class Backend:
    """Turns a collator's outputs into a framework's tensors."""

    def convert(self, outputs: Mapping[str, Any]) -> Batch:
        """Makes the batch. Any thread may call this, ahead of need."""
        return Batch(
            {
                name: self.convert(output) if type(output) is dict else self._tensor(name, output)
                for name, output in outputs.items()
            }
        )

    def hand_over(self, batch: Batch) -> Batch:
        """Makes a converted batch safe to use on the calling thread."""
        return batch

    def _tensor(self, name: str, output: Any) -> Any:
        raise NotImplementedError
