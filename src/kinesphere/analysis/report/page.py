"""A report as one HTML page, without scripts or external resources."""

from html import escape
from importlib.resources import files

from kinesphere.analysis.report.report import Column, Measure, Report, Table
from kinesphere.analysis.report.svg import render_plot
from kinesphere.analysis.report.text import describe_selection, format_measure_value

_MAX_ROW_COUNT = 500


def render_page(report: Report) -> str:
    """Return the page. Every string of `report` is escaped."""
    heading = escape(f"{report.kind.capitalize()} report")
    subtitle = escape(", ".join(filter(None, [report.source, describe_selection(report)])))
    notes = "".join(f"<li>{escape(note)}</li>" for note in report.notes)
    sections = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{heading}: {subtitle}</title>",
        f"<style>{files(__package__).joinpath('page.css').read_text('utf-8')}</style></head><body>",
        f'<h1>{heading}</h1><p class="subtitle">{subtitle}</p>',
        f'<ul class="notes">{notes}</ul>' if notes else "",
        '<table class="measures"><thead><tr><th>Measure</th><th>Mean ± SD</th><th>Count</th><th>Remark</th></tr>',
        f"</thead><tbody>{''.join(map(_render_measure, report.measures))}</tbody></table>",
        f'<h2>Curves</h2><div class="plots">{"".join(map(render_plot, report.plots))}</div>' if report.plots else "",
        *(_render_table(table) for table in report.tables if table.is_displayed and len(table)),
        "<footer>Estimated by kinesphere from the video of one camera.</footer></body></html>\n",
    ]
    return "\n".join(sections)


def _render_measure(measure: Measure) -> str:
    return (
        f'<tr><th>{escape(measure.label)}</th><td class="value">{escape(format_measure_value(measure))}</td>'
        f'<td class="count">{measure.count or ""}</td><td class="reason">{escape(measure.reason)}</td></tr>'
    )


def _render_table(table: Table) -> str:
    header = "".join(f"<th>{escape(column.label)}</th>" for column in table.columns)
    cells_by_row = zip(*map(_format_cells, table.columns), strict=True)
    rows = "".join(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>" for cells in cells_by_row)
    html = (
        f'<h2>{escape(table.title)}</h2><div class="scroll">'
        f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table></div>"
    )
    if len(table) > _MAX_ROW_COUNT:
        html += f"<p>The first {_MAX_ROW_COUNT} of {len(table)} rows. NAME.{escape(table.key)}.csv holds them all.</p>"
    return html


def _format_cells(column: Column) -> list[str]:
    values = column.values[:_MAX_ROW_COUNT].tolist()
    match column.values.dtype.kind:
        case "f":
            return [f"{value:z.{column.decimals}f}".replace("nan", "") for value in values]
        case "b":
            return ["yes" if value else "no" for value in values]
        case _:
            return [escape(str(value)) for value in values]
