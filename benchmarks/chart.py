"""Draw the manual's chart from the table beside it, so that the figures stand once."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
_ROW = re.compile(r"^\| ([a-z][\w-]+) \|.*\| ([\d,.]+)x \| ([\d.]+)x \|", re.MULTILINE)


def main():
    rows = _ROW.findall((DOCS / "benchmarks.md").read_text())
    names, ratios, targets = zip(*reversed(rows), strict=True)
    lengths = [float(ratio.replace(",", "")) for ratio in ratios]
    figure = Figure(figsize=(7, 0.28 * len(rows) + 1), layout="constrained")
    ax = figure.subplots()
    ax.barh(names, [length - 1 for length in lengths], left=1, color="#9cc3e4", label="measured")
    ax.plot(list(map(float, targets)), names, "k|", markersize=12, label="target")
    for name, length, ratio, target in zip(names, lengths, ratios, targets, strict=True):
        ax.text(1.12 * max(length, float(target), 1), name, f"{ratio}x", verticalalignment="center")
    ax.set(xscale="log", xlabel="times faster than the peer, on two CPU cores")
    ax.set_xlim(right=3 * max(lengths))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="upper right", frameon=False)
    figure.savefig(DOCS / "images" / "benchmarks.png", dpi=110)


if __name__ == "__main__":
    main()
