"""Registers the renderers, and `apportion report`."""

import apportion


@apportion.hookimpl
def apportion_renderers() -> dict[str, str]:
    return {
        "html": "apportion_report.page.renderers:Page",
        "notebook": "apportion_report.page.renderers:Notebook",
        "terminal": "apportion_report.terminal:Terminal",
        "citations": "apportion_report.citations:Citations",
        "json": "apportion_report.exports:Json",
        "csv": "apportion_report.exports:Csv",
        "png": "apportion_report.plots.renderers:FittingPlot",
        "svg": "apportion_report.plots.renderers:FittingPlot",
        "pdf": "apportion_report.plots.renderers:FittingPlot",
        "bars": "apportion_report.plots.renderers:Bars",
        "waterfall": "apportion_report.plots.renderers:Waterfall",
        "heatmap": "apportion_report.plots.renderers:Heatmap",
        "interactions": "apportion_report.plots.renderers:Interactions",
        "terms": "apportion_report.plots.renderers:Terms",
        "overlay": "apportion_report.plots.renderers:Overlay",
        "beeswarm": "apportion_report.plots.renderers:Beeswarm",
        "dependence": "apportion_report.plots.renderers:Dependence",
        "convergence": "apportion_report.plots.renderers:Convergence",
    }


@apportion.hookimpl
def apportion_commands() -> dict[str, str]:
    return {"report": "apportion_report.command:report"}
