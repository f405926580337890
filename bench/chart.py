"""Draws the headline rows of the benchmark."""

HEADLINES = {
    ("loops", "plan"): "plan, 1,000 instances",
    ("loops", "apply"): "apply, 1,000 instances",
    ("modules", "plan"): "plan, 250 modules",
    ("linked", "plan"): "plan, 1,000 linked instances",
    ("random", "apply"): "apply, 1,000 on the random provider",
    ("aws-small", "plan"): "plan, 10 on the AWS provider",
    ("aws", "plan"): "plan, 1,000 on the AWS provider",
}
LEFT, LONGEST_BAR, ROW = 250, 380, 44
OURS, THEIRS = "#c8502b", "#9aa3ad"


def bar(y: int, length: float, colour: str, label: str) -> str:
    width = max(2.0, length * LONGEST_BAR)
    return (
        f'<rect x="{LEFT}" y="{y}" width="{width:.1f}" height="14" fill="{colour}"/>'
        f'<text x="{LEFT + width + 6:.1f}" y="{y + 12}">{label}</text>'
    )


def draw(seconds: dict[tuple[str, str], tuple[float, float]]) -> str:
    """`seconds` has Oxisol's time and the faster peer's, by workload and command."""
    rows = [(title, *seconds[key]) for key, title in HEADLINES.items() if key in seconds]
    longest = max((theirs for _, _, theirs in rows), default=1.0)
    height = 50 + ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" '
        f'font-size="13" fill="#222"><rect width="720" height="{height}" fill="#fff"/>',
        f'<text x="{LEFT}" y="24">Wall time: <tspan fill="{OURS}" font-weight="bold">Oxisol</tspan> and '
        '<tspan fill="#68727d" font-weight="bold">the faster of Terraform and OpenTofu</tspan></text>',
    ]
    for position, (title, ours, theirs) in enumerate(rows):
        y = 44 + ROW * position
        parts += [
            f'<text x="{LEFT - 10}" y="{y + 20}" text-anchor="end">{title}</text>',
            bar(y, ours / longest, OURS, f"{ours:.2g} s, {theirs / ours:.0f} times faster"),
            bar(y + 16, theirs / longest, THEIRS, f"{theirs:.2g} s"),
        ]
    return "\n".join([*parts, "</svg>\n"])
