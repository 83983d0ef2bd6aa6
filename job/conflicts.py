"""Options that cannot go together."""

import re
from typing import Any

_RESERVED = re.compile(r"fold(_\d+)?|holdout|row_number|size|share|spread|description|typical_.*", re.IGNORECASE)
_MOST_BUFFERED_FOLDS = 62  # a buffer column has a bit for each


def conflicts(job: Any) -> list[tuple[Any, str]]:
    """For each rule, whether a `Job` breaks it, and the message if it does."""
    both = next((name for name in job.features if name in job.exclude), None)
    reshaped = job.scaling != "none" or job.log or job.weight or job.pca
    n_centres = len(job.init) if isinstance(job.init, tuple) else None
    return [
        (job.table and job.query, "--table and --query both name the input. Pass one of them."),
        (both, f'Column "{both}" is in both --features and --exclude. Take it out of one.'),
        ((job.k_min or 1) > (job.k_max or 2**63), "--k-min is above --k-max. Swap them."),
        (isinstance(job.k, int) and job.height is not None, "--k and --height both cut the tree. Pass one."),
        (
            n_centres is not None and job.k not in (None, "auto", n_centres),
            f"--init gives {n_centres} centres but --k is {job.k}. Make them agree, or drop --k.",
        ),
        (job.p and job.metric != "minkowski", "--p is the power of --metric minkowski. Add that, or drop --p."),
        (job.folds == 1, "One fold leaves nothing to train on. Pass --folds 2 or more, or 0 for none."),
        (job.fold_scheme == "time" and not job.time, "--fold-scheme time needs a column. Add --time COL."),
        (job.time and job.fold_scheme != "time", "--time belongs to --fold-scheme time. Use that, or drop it."),
        (job.gap is not None and not job.time, "--gap is a span of time. Add --time COL, or drop it."),
        (job.time and job.repeats > 1, "Time has one order, so its folds cannot be repeated. Drop --repeats."),
        (job.time and job.buffer, "--buffer keeps rows apart in space. With --time, use --gap or --near."),
        (
            job.has_buffers and job.folds > _MOST_BUFFERED_FOLDS,
            f"--time and --buffer take at most {_MOST_BUFFERED_FOLDS} folds. Ask for fewer.",
        ),
        (
            job.measures_distances and job.metric == "precomputed",
            "--near and --buffer need features, and a table of distances has none. Pass --group instead.",
        ),
        (job.model and job.strata, "--model and --strata both give the strata. Pass one of them."),
        (job.write_table and not job.write_to, "--write-table needs a database. Add --write-to."),
        (job.history and not job.write_to, "--history is a table in a database. Add --write-to."),
        (job.write_to and not (job.key or job.model), "--write-to joins labels to rows by key. Add --key COL."),
        (job.write_to and not job.out, "--write-to copies a published run. Add --out DIR."),
        (
            not re.fullmatch(r"[^\W\d_]\w*", job.label_name) or _RESERVED.fullmatch(job.label_name),
            "--label-name must start with a letter, hold only letters, digits and _, and not be the name of "
            "another output column, such as fold or size.",
        ),
        (
            job.metric == "precomputed" and (reshaped or job.per or job.sample or job.null),
            "Precomputed distances are used as they are. Drop --scale, --log, --weight, --pca, --per and --sample.",
        ),
        (
            job.metric == "haversine" and reshaped,
            "Haversine takes latitude and longitude as they are. Drop --scale, --log, --weight and --pca.",
        ),
        (
            job.treat and job.scaling != "auto",
            "--treat guides --scale auto. Pass that, or drop --treat and the job file's treat lines.",
        ),
    ]
