"""What `significance` and `calibrate` say in words and tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gwcensus.report.terminal import interval
from gwcensus.studies.engine import Outcomes

_MOST_TROUBLED, _UNLIKE_WIDTH = 0.1, 1.5
_NULLS = {
    "product": "replaced by one-axis factors that match its marginals.",
    "symmetric": "averaged with its mirror image in chi_eff.",
    "isotropic": "with isotropic tilts and the magnitudes that best match it.",
    "interpolated": "with the log of its marginal rate run straight across the range.",
}
_HYPOTHESES = {
    "product": "each axis keeps its own distribution, but none depends on another",
    "symmetric": "positive and negative chi_eff are equally likely",
    "isotropic": "spins point at random, and their sizes do not depend on the masses",
    "interpolated": "the rate runs straight across the range",
}

Summary = Mapping[str, Any]


def fit_health(found: Outcomes) -> dict[str, Any]:
    troubled = {name: str(own["problem"]) for name, own in found.finished.items() if str(own["problem"])}
    return {
        "fits": len(found.finished) + len(found.failed),
        "failed": found.failed,
        "untrusted": troubled,
        "cpu_s_per_fit": float(np.median(found.stacked("cpu_s"))),
    }


def _health(summary: Summary, treatment: str) -> tuple[list[str], list[str]]:
    """Notes, and problems."""
    failed, troubled = len(summary["failed"]), len(summary["untrusted"])
    text = f"Of {summary['fits']} fits, {failed} failed, and {troubled} did not converge or broke the variance limit. "
    text += treatment
    serious = failed + troubled > _MOST_TROUBLED * summary["fits"]
    return [text] * (bool(failed or troubled) and not serious), [text] * serious


def _trouble_table(summary: Summary) -> list[tuple]:
    rows = [{"fit": name, "trouble": text} for name, text in (summary["failed"] | summary["untrusted"]).items()]
    return [("trouble", "Fits in trouble", "A rerun tries the failed ones again.", rows)] if rows else []


def _p(own: Summary) -> str:
    return f"p = {own['p']:.3g} ± {own['p_error']:.2g}" + (
        ", the least that so many nulls can give" * (not own["as_extreme"])
    )


def significance_statements(summary: Summary, fit: Summary) -> dict[str, Any]:
    verdict = (
        f"{summary['statistic']}: {_p(summary)}. {summary['as_extreme']} of {summary['nulls']} null catalogues are as "
        f"extreme{', in either direction' * summary['two_sided']}."
    )
    verdict += f" In them, {_HYPOTHESES[summary['null']]}."
    if scan := summary["scan"]:
        verdict += f" Corrected for a choice among {scan['ranges']} ranges, {_p(scan)}."
    notes, problems = _health(
        summary, "The first count as more extreme than the data; the others count as they came out."
    )
    for name, own in summary["resemblance"].items():
        if (
            name.startswith("width")
            and not own["mocks"]["p05"] / _UNLIKE_WIDTH <= own["real"] <= own["mocks"]["p95"] * _UNLIKE_WIDTH
        ):
            notes.append(f"The mock events differ from the real ones in the {name}. See how they compare, below.")
    problems += [f"The fit itself is not to be trusted. {problem}" for problem in fit["problems"]]
    return {"verdict": verdict, "notes": notes, "problems": problems, "trusted": not problems}


def significance_rows(summary: Summary) -> list[dict[str, str]]:
    return [{"posterior": interval(summary["posterior"]), "medians of the nulls": interval(summary["null_medians"])}]


def significance_page(summary: Summary) -> dict[str, Any]:
    compared = {f"median {name}": own for name, own in summary["resemblance"].items()} | {
        "variance of ln L": summary["variance"]
    }
    rows = [{"": name, "real": f"{own['real']:.3g}", "mocks": interval(own["mocks"])} for name, own in compared.items()]
    likeness = "Medians over events, under isotropic spins. The mocks' intervals hold 90% of the catalogues."
    return {
        "before": [
            (
                "statistic",
                "The statistic",
                f"Each null is a posterior draw, {_NULLS[summary['null']]}",
                significance_rows(summary),
            )
        ],
        "after": [("resemblance", "Do the mocks resemble the real events?", likeness, rows), *_trouble_table(summary)],
    }


def calibration_statements(summary: Summary) -> dict[str, Any]:
    notes, problems = _health(summary, "The first are left out; the others count as they came out.")
    if "bins" in summary:
        shares = " and ".join(f"{share:.0%} with {kind} selection" for kind, share in summary["coverage"].items())
        verdict = f"Over {summary['mocks']} mocks, 90% intervals held the truth in populated bins {shares}."
    else:
        worst = min(summary["quantities"], key=lambda name: summary["quantities"][name]["p"])
        verdict = (
            f"{'Passed' if summary['passed'] else 'FAILED'} over {summary['mocks']} mocks. The ranks have p = "
            f"{summary['p']:.2g}, "
            f"corrected for {len(summary['quantities'])} quantities; the least uniform is {worst}. 90% intervals "
            f"held the "
            f"true marginals {summary['coverage']:.1%} of the time."
        )
        if summary["fault"]:
            notes.append(f"The {summary['fault']} fault was planted, and was {'NOT ' * summary['passed']}caught.")
        if not summary["passed"]:
            problems.append("The calibration failed: it asks for p of at least 0.01, and a coverage of 85 to 95%.")
    return {"verdict": verdict, "notes": notes, "problems": problems, "trusted": not problems}


def calibration_rows(summary: Summary) -> list[dict[str, str]]:
    if "bins" not in summary:
        return [
            {"quantity": name, "p": f"{own['p']:.2g}", "coverage": f"{own['coverage']:.0%}"}
            for name, own in summary["quantities"].items()
        ]
    return [
        {"bin": "{axis} {low:.3g} to {high:.3g}".format_map(row), "true rate": f"{row['truth']:.3g}"}
        | {f"{kind}: coverage": f"{row[kind]['coverage']:.0%}" for kind in summary["coverage"]}
        | {f"{kind}: median / truth": f"{np.exp(row[kind]['log_bias']):.2f}" for kind in summary["coverage"]}
        for row in summary["bins"]
    ]


def calibration_page(summary: Summary) -> dict[str, Any]:
    explanation = (
        "Bins that hold at least 0.1% of the rate. A fixed truth need not be covered 90% of the time, so there is no "
        "pass mark."
        if "bins" in summary
        else "Each p-value is that of one quantity's ranks, before the correction for their number."
    )
    return {
        "heading": f"Calibration, with truths from {summary['truth']}",
        "before": [],
        "after": [("quantities", "Each quantity", explanation, calibration_rows(summary)), *_trouble_table(summary)],
    }
