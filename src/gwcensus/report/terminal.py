"""Short plain-text summaries."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def interval(quantiles: Mapping[str, float]) -> str:
    return f"{quantiles['p50']:.3g} ({quantiles['p05']:.3g} to {quantiles['p95']:.3g})"


def verdict(summary: Mapping[str, Any]) -> str:
    return "Converged" if summary["trusted"] else "NOT TO BE TRUSTED"


def input_rows(summary: Mapping[str, Any]) -> dict[str, str]:
    test, found = summary["selection"]["test"], summary["found_injections"]
    selection = summary["selection"]["kind"]
    if test:
        selection += (
            f", {test['coefficients']} coefficients; chi-square {test['chi_square']:.0f} for "
            f"{test['degrees_of_freedom']:.0f} degrees of freedom, p = {test['p_value']:.2g}"
        )
    else:
        selection += f"; {summary['event_weight_lost']:.1%} of the event weight is lost in bins without injections"
    return {
        "Events": f"{summary['events']:,}",
        "Found injections": "not recorded" if found is None else f"{found:,}",
        "Grid": " x ".join(f"{bins} {axis}" for axis, bins in summary["axes"].items()),
        "Bins": "{bins:,}; {allowed_bins:,} possible, {prior_dominated_bins:,} prior-dominated".format_map(summary),
        "Exposure": f"{summary['exposure']:.5g} detections at a rate density of 1",
        "Selection": selection,
    }


def fit_rows(summary: Mapping[str, Any]) -> dict[str, str]:
    d = summary["diagnostics"]
    limit = (
        "no limit"
        if d["max_variance"] is None
        else f"{d['share_above_max_variance']:.0%} of draws above {d['max_variance']:g}"
    )
    return {
        "Rate at z = 0": f"{interval(summary['rate'])} Gpc^-3 yr^-1",
        "Detections": f"{summary['expected_detections']['mean']:.1f} expected, {summary['events']} observed",
        "Smallest bulk ESS": f"{d['min_ess_bulk']:.0f}, for {d['slowest']} (target {d['target_ess']})",
        "Largest R-hat": f"{d['max_rhat']:.4f}",
        "Draws": "{draws:,} in {chains} chains, {divergences} divergent; {gradient_evaluations:,} gradients".format_map(
            d
        ),
        "Variance of ln L": f"{interval(d['variance'])}; {limit}",
        "Device": summary["timing"]["device"],
    }


def _table(rows: Mapping[str, str]) -> list[str]:
    return [f"  {name:<19}{value}" for name, value in rows.items()]


def _paragraphs(label: str, texts: list[str]) -> list[str]:
    return [textwrap.fill(f"{label}: {text}", 100, subsequent_indent="  ") for text in texts]


def fit_text(summary: Mapping[str, Any]) -> str:
    lines = [f"{verdict(summary)}. Intervals are 90% credible.", *_paragraphs("Problem", summary["problems"])]
    read = [textwrap.shorten(text, 300, placeholder=" ... (all in the report)") for text in summary.get("reading", ())]
    return "\n".join(
        [*lines, *_table(fit_rows(summary)), *_paragraphs("Read", read), *_paragraphs("Note", summary["notes"])]
    )


def _event_cells(event: Mapping[str, Any]) -> list[str]:
    counted = ["", ""] if event["samples"] is None else [str(event["samples"]), f"{event['share_inside']:.0%}"]
    return [
        event["name"],
        *counted,
        f"{event['effective_samples']:.0f}",
        event["label"],
        event["prior"],
        Path(event["file"]).name,
    ]


def inspection_text(summary: Mapping[str, Any]) -> str:
    header = ["event", "samples", "inside", "effective", "label", "prior", "file"]
    rows = [header, *map(_event_cells, summary["per_event"])]
    widths = [max(len(row[column]) for row in rows) for column in range(len(header))]
    lines = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<>>><<<", widths, strict=True)).rstrip()
        for row in rows
    ]
    rough = summary["rough_variance"]
    variance = {
        "Variance of ln L": f"roughly {rough['events']:.2f} from events and {rough['injections']:.2f} from injections"
    }
    notes = _paragraphs("A fit will refuse this", summary["problems"])
    notes += _paragraphs("A fit will not be trusted", summary["doubts"]) + _paragraphs("Note", summary["notes"])
    notes = _paragraphs("Read", summary["reading"]) + (notes or ["Nothing found that would spoil a fit."])
    return "\n".join([*lines, "", *_table(input_rows(summary) | variance), *notes])
