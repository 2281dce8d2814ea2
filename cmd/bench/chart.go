package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	namesWidth  = 160
	panelWidth  = 210
	longestBar  = 145
	titleHeight = 52
	lineHeight  = 26
)

// chart draws the durable engines of the row "peers" as SVG, with a panel of bars for
// each measure. It leaves out the floor, which would dwarf them. It is empty without that row.
func (r *results) chart() string {
	measures := []string{runsPerSecond, medianLatency, replaysPerSecond}
	subjects, _ := r.axes("peers")
	subjects = slices.DeleteFunc(subjects, func(s string) bool { return s == floor })
	if len(subjects) == 0 {
		return ""
	}
	var svg strings.Builder
	width, height := namesWidth+len(measures)*panelWidth, titleHeight+len(subjects)*lineHeight+30
	// The background keeps it legible on a dark page.
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>Holdfast beside other durable engines</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
`, width, height)
	for i, subject := range subjects {
		drawText(&svg, namesWidth-10, titleHeight+i*lineHeight+14, `text-anchor="end"`, subject)
	}
	for i, measure := range measures {
		r.drawPanel(&svg, float64(namesWidth+i*panelWidth), measure, subjects)
	}
	drawText(&svg, namesWidth, height-12, faint, "Bars are medians. Lines span the repeats.")
	return svg.String() + "</svg>\n"
}

const faint = `font-size="11" fill="#59636e"`

func (r *results) drawPanel(svg *strings.Builder, left float64, measure string, subjects []string) {
	better := "more is better"
	if measure == medianLatency {
		better = "less is better"
	}
	drawText(svg, left, 24, `font-weight="bold"`, measure)
	drawText(svg, left, 40, faint, better)
	var most float64
	for _, subject := range subjects {
		most = max(most, r.find(subject, measure).Max)
	}
	scale := longestBar / most
	for i, subject := range subjects {
		f, top, fill := r.find(subject, measure), titleHeight+i*lineHeight, "#b6bec8"
		if subject == holdfastOnSQLite || subject == holdfastOnPostgres {
			fill = "#4493f8"
		}
		fmt.Fprintf(svg, `<rect x="%.1f" y="%d" width="%.1f" height="18" fill="%s"/>`+"\n", left, top, f.Median*scale, fill)
		fmt.Fprintf(svg, `<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`+"\n", left+f.Min*scale, top+9, left+f.Max*scale)
		drawText(svg, left+f.Max*scale+6, top+14, "", number(f.Median))
	}
}

func drawText(svg *strings.Builder, x float64, y int, attributes, text string) {
	fmt.Fprintf(svg, `<text x="%.1f" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}
