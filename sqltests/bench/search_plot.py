"""search_plot.py POINTS SVG plots recall against throughput, from a folder with a JSON list for each data set."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt


def main(source: Path, target: Path) -> None:
    sets = {path.stem: json.loads(path.read_text()) for path in sorted(source.glob("*.json"))}
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "lancegate", "font.size": 9})
    rows = (len(sets) + 1) // 2
    figure, panels = plt.subplots(rows, 2, figsize=(9, 3.6 * rows + 1), squeeze=False, layout="constrained")
    names = list(dict.fromkeys(point["Name"] for points in sets.values() for point in points))
    for panel, (title, points) in zip(panels.flat, sets.items(), strict=False):
        for name in names:  # all of them, so that each has one colour
            curve = [(p["Recall"], 1 / p["Mean"]) for p in points if p["Name"] == name and p["Recall"] >= 0.8]
            panel.plot([recall for recall, _ in curve], [rate for _, rate in curve], marker=".", label=name)
        panel.axvline(0.95, color="grey", linestyle=":")
        panel.set(title=title, xlabel="recall@10", ylabel="queries a second, one client", yscale="log", xlim=(0.88, 1))
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(target, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
