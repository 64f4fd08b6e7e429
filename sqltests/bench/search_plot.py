"""search_plot.py POINTS SVG plots recall against throughput, from a JSON object with each data set's points."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt


def main(source: Path, target: Path) -> None:
    sets = json.loads(source.read_text())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "lancegate", "font.size": 9})
    figure, panels = plt.subplots(1, len(sets), figsize=(4.2 * len(sets), 4.4), squeeze=False, layout="constrained")
    for panel, (title, points) in zip(panels[0], sets.items(), strict=True):
        for name in dict.fromkeys(point["Name"] for point in points):
            curve = [(p["Recall"], 1 / p["Mean"]) for p in points if p["Name"] == name and p["Recall"] >= 0.8]
            panel.plot([recall for recall, _ in curve], [rate for _, rate in curve], marker=".", label=name)
        panel.axvline(0.95, color="grey", linestyle=":")
        panel.set(title=title, xlabel="recall@10", ylabel="queries a second, one client", yscale="log", xlim=(0.8, 1))
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=2 * len(sets))
    figure.savefig(target, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
