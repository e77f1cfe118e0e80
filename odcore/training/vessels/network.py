"""The network that marks vessels and tells arteries from veins, with its loss and optimizers."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from odcore.training.loop import Trainable
from odcore.training.mobilenet import conv_unit, upsample


class VesselNetwork(Trainable):
    """A narrow U-Net that gives the logits of vessel at full size, and of artery against vein at half size."""

    name, view_size, any_size = "vessels", 64, True

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(nn.Conv2d(3, 16, 4, 2, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU(inplace=True)),
                nn.Sequential(conv_unit(16, 32, 3, 2), conv_unit(32, 32, 3)),
                nn.Sequential(conv_unit(32, 64, 3, 2), conv_unit(64, 64, 3)),
                nn.Sequential(conv_unit(64, 96, 3, 2), conv_unit(96, 96, 3)),
                nn.Sequential(conv_unit(96, 128, 3, 2), conv_unit(128, 128, 3), conv_unit(128, 96, 3)),
            ]
        )
        self.up = nn.ModuleList(conv_unit(wide, narrow, 3) for wide, narrow in pairwise((96, 64, 32, 16, 16)))
        self.out = nn.Conv2d(16, 5, 1)

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of vessel and of artery for n x 3 x height x width views."""
        levels = [views]
        for down in self.down:
            levels.append(down(levels[-1]))
        maps = levels.pop()
        for up in self.up:
            maps = up(levels.pop() + upsample(maps))
        vessel, kind = self.out(maps).split([4, 1], 1)
        return functional.pixel_shuffle(vessel, 2), kind

    def loss(
        self,
        views: Tensor,
        retakes: Tensor,
        vessels: Tensor,
        weights: Tensor,
        kinds: Tensor,
        kind_weight: float = 0.6,
        kind_agreement: float = 1.5,
        touching_weight: float = 1,
    ) -> Tensor:
        """Return the loss of the masks, and of disagreement between each view and its turned and shifted retake."""
        shift = torch.randint(-3, 5, (2,))
        again = retakes.rot90(1, (2, 3)).roll((2 * shift).tolist(), (2, 3))
        outputs = self.predict(torch.cat([views, again]))

        def aligned(output: Tensor, scale: int) -> Tensor:
            plain, turned = output[:, 0].chunk(2)
            return torch.stack([plain, turned.roll((-scale * shift).tolist(), (1, 2)).rot90(-1, (1, 2))])

        vessel, kind = aligned(outputs[0], 2), aligned(outputs[1], 1)
        share, vessels = vessel.sigmoid(), vessels.expand_as(vessel)
        dice = 2 * (share * vessels).sum() / (share.square().sum() + vessels.square().sum() + 1)
        vessel_loss = 2 * functional.binary_cross_entropy_with_logits(vessel, vessels, weights) + 1 - dice
        # Some labels are wrong, so the loss levels off where the network is sure that one is.
        kind_loss = -(0.03 + 0.94 * (kind * kinds.sign()).sigmoid()).log().mean(0)
        kind_disagreement = _mean(kind.sigmoid().diff(dim=0) ** 2, functional.avg_pool2d(vessels[0], 2))
        degraded, retaken = share[0], share[1].detach()  # Drawn both ways, fine vessels would fade in clear pictures.
        disagreement = (degraded - retaken).square().sum() / (vessels[0].sum() + 100)
        # A poor picture must not make vessels wider or finer, even by less than a pixel.
        area, retaken_area = (functional.avg_pool2d(each, 16) for each in (degraded, retaken))
        disagreement += 2 * ((area - retaken_area) ** 2 / (retaken_area + 0.03)).mean()
        touching = (functional.max_pool2d(-kinds, 5, 1, 2) > 0.5) & (functional.max_pool2d(kinds, 5, 1, 2) > 0.5)
        labelled = kinds.abs() * torch.where(touching, touching_weight, 1)
        of_kinds = kind_weight * _mean(kind_loss, labelled) + kind_agreement * kind_disagreement
        return vessel_loss + 1.5 * disagreement + of_kinds

    def schedulers(self, steps: int, learning_rate: float) -> list[LRScheduler]:
        """Use Muon for the filters, as it takes far fewer steps than Adam, and Adam for the rest."""
        filters = [weight for weight in (*self.down.parameters(), *self.up.parameters()) if weight.ndim == 4]
        others = [weight for weight in self.parameters() if all(weight is not other for other in filters)]
        matrices = [_as_matrix(weight.detach()) for weight in filters]

        def pass_gradients(*_: object) -> None:
            for matrix, weight in zip(matrices, filters, strict=True):
                matrix.grad = _as_matrix(weight.grad)

        muon = torch.optim.Muon(matrices, learning_rate, weight_decay=0.03, ns_steps=4, adjust_lr_fn="match_rms_adamw")
        muon.register_step_pre_hook(pass_gradients)
        adam = torch.optim.AdamW(others, learning_rate, weight_decay=0, fused=True)
        return [LambdaLR(each, lambda step: min((step + 1) / 30, 1, 1.5 * (1 - step / steps))) for each in (muon, adam)]


def _as_matrix(filters: Tensor) -> Tensor:
    """Return a view of channels-last filters with one in each row, as Muon takes only matrices."""
    return filters.permute(0, 2, 3, 1).view(len(filters), -1)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 100)
