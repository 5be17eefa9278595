"""Keeping a trainer's tables on a PyTorch device."""

import torch

from firth_trainer.core.base_trainer import ShardableTrainer
from firth_trainer.core.tables import Tables


class DeviceTablesMixin(ShardableTrainer):
    """Trains `device_weights`, and copies it to and from `weights` on request. List it before the algorithm's base."""

    device_weights: torch.Tensor

    def get_tables(self) -> Tables:
        torch.from_numpy(self.weights).copy_(self.device_weights.view(self.weights.shape))
        return super().get_tables()  # type: ignore[safe-super]

    def apply_decay(self, factor: float) -> None:
        self.device_weights *= self.get_decay_multiplier(factor)

    def commit_tables(self) -> None:
        self.device_weights.copy_(torch.from_numpy(self.weights).view(self.device_weights.shape))
