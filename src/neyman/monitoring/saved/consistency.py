"""Whether a loaded detector's arrays fit each other. The compiled steps check no index."""

import numpy as np

from neyman.monitoring.baseline.deviations import SENSOR, SLOT
from neyman.monitoring.baseline.innovations import COLUMN
from neyman.monitoring.evidence.scores import SCORE, feature_count
from neyman.monitoring.learning.normal import Normal
from neyman.monitoring.logs.channels import Channels
from neyman.monitoring.rule.envelopes import ENVELOPE, SIGNALS
from neyman.monitoring.rule.guards import GUARD
from neyman.monitoring.rule.health import CLOCK, HEALTH
from neyman.monitoring.rule.statistic import ALTERNATIVE, FADING, MEMBER
from neyman.monitoring.streams.machine import Rule


def is_consistent(channels: Channels, normals: dict[str, Normal], rule: Rule) -> bool:
    width, statistic = len(channels.names), rule.statistic
    alternatives, fading, members, _ = statistic.definition
    features = rule.learned.width if rule.learned else feature_count(width, len(rule.pairs))
    ranges = [
        *((alternatives[name], 0, features) for name in ("at_x", "at_y", "at_present")),
        *((own[name], 0, statistic.groups) for own in (alternatives, fading) for name in ("group", "other")),
        (members["first"], 0, len(fading)),
        (members["end"], 0, len(fading) + 1),
        (fading["at"], 0, features),
        (fading["at_present"], -1, features),
        (members["pool"], 0, len(alternatives)),
        (rule.pairs, 0, width),
    ]
    return (
        (alternatives.dtype, fading.dtype, members.dtype, rule.pairs.dtype) == (ALTERNATIVE, FADING, MEMBER, np.int64)
        and rule.pairs.shape[1:] == (2,)
        and 0 < statistic.cusums <= len(alternatives) == len(statistic.names)
        and (0 < statistic.groups <= features if rule.learned else statistic.groups == width + 1)
        and all(((least <= own) & (own < end)).all() for own, least, end in ranges)
        and all(_fits(normal, width, channels) for normal in normals.values())
    )


def _fits(normal: Normal, width: int, channels: Channels) -> bool:
    dynamics, each = normal.dynamics, (width,)
    given = len(channels.given_names)
    forms = [
        (normal.health, HEALTH, each),
        (normal.clocks, CLOCK, (1,)),
        (normal.sensors, SENSOR, each),
        (normal.profile, SLOT, (max(normal.cycle.slots, 1), width)),
        (normal.scores, SCORE, each),
        (normal.envelopes, ENVELOPE, (width, SIGNALS)),
        (normal.guards, GUARD, each),
        (normal.rare_levels, float, (len(normal.rare_levels), 3)),
        (normal.ramps, float, (len(normal.ramps), 4)),
        (dynamics.columns, COLUMN, each),
        (dynamics.coefficients, float, (width, dynamics.order * width)),
        (dynamics.matrices, float, (2, width, width)),
    ]
    if own := normal.given:
        forms += [(own.centre, float, (given,)), (own.scale, float, (given,)), (own.settling, np.int64, each)]
        forms += [(weights, float, (len(own.level), width)) for weights in (own.level, own.spread)]
    sound = all(array.dtype == kind and array.shape == shape for array, kind, shape in forms)
    return sound and bool(np.isin(np.r_[normal.rare_levels[:, 0], normal.ramps[:, 0]], range(width)).all())
