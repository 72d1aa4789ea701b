package cli

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// A History is a rooted tree with an aligned row for every node.
type History struct {
	Tree     *tree.Tree
	Rows     []seq.Sequence // by node
	Alphabet *seq.Alphabet
	// Doubtful reports whether an ancestor's letter or gap at a site is unsure.
	Doubtful func(node, site int) bool
}

// DrawHistory makes the SVG file name, with each row beside its node. An
// alignment too large for letters becomes an overview of residues and gaps.
func (r *Run) DrawHistory(name string, h History) {
	r.Write(name, func(w io.Writer) error {
		_, err := newHistoryPicture(h).paint().WriteTo(w)
		return err
	})
}

// The layout, in pixels.
const (
	historyMargin, historyTop, historyTreeWidth = 12.0, 52.0, 180.0
	historyFontSize, historyLetterWidth         = 10.0, 6.0
)

// historyPicture writes SVG itself, since the plots' canvas would spend some 300
// bytes on each cell.
type historyPicture struct {
	History
	svg     bytes.Buffer
	places  []int // by node, from the top
	columns int

	letters, labels bool
	stride          int // columns for each cell
	left, width     float64
	rowHeight       float64
}

func newHistoryPicture(h History) *historyPicture {
	const mostLetters, mostColumns, mostLabels, mostCells, longestLabel = 200_000, 3000, 600, 1000, 40
	p := &historyPicture{History: h, places: inOrder(h.Tree), columns: len(h.Rows[h.Tree.Root].Letters), stride: 1}
	nodes := len(h.Tree.Nodes)
	p.labels = nodes <= mostLabels
	p.letters = p.labels && p.columns <= mostColumns && nodes*p.columns <= mostLetters
	p.left, p.width, p.rowHeight = 2*historyMargin+historyTreeWidth, float64(p.columns)*historyLetterWidth, 12
	if !p.letters {
		p.stride, p.width = (p.columns+mostCells-1)/mostCells, mostCells
	}
	if !p.labels {
		p.rowHeight = 1
		return p
	}
	longest := 0
	for _, node := range h.Tree.Nodes {
		longest = max(longest, min(utf8.RuneCountInString(node.Label), longestLabel))
	}
	p.left += float64(longest)*historyLetterWidth + historyMargin/2
	return p
}

// inOrder numbers the nodes so that each lies between its two halves of children.
func inOrder(t *tree.Tree) []int {
	sizes, firsts, places := make([]int, len(t.Nodes)), make([]int, len(t.Nodes)), make([]int, len(t.Nodes))
	for _, v := range t.Postorder() {
		sizes[v] = 1
		for _, child := range t.Nodes[v].Children {
			sizes[v] += sizes[child]
		}
	}
	for _, v := range t.Preorder() {
		next := firsts[v]
		places[v] = next
		for i, child := range t.Nodes[v].Children {
			if i == len(t.Nodes[v].Children)/2 {
				places[v], next = next, next+1
			}
			firsts[child], next = next, next+sizes[child]
		}
	}
	return places
}

func (p *historyPicture) printf(format string, args ...any) { fmt.Fprintf(&p.svg, format, args...) }

func (p *historyPicture) text(x, y float64, attributes, text string) {
	p.printf(`<text x="%.1f" y="%.1f"%s>`, x, y, attributes)
	_ = xml.EscapeText(&p.svg, []byte(text)) // a buffer takes everything
	p.printf("</text>\n")
}

// y returns the middle of a node's row.
func (p *historyPicture) y(v int) float64 { return historyTop + (float64(p.places[v])+0.5)*p.rowHeight }

func (p *historyPicture) paint() *bytes.Buffer {
	width, height := max(p.left+p.width+2*historyMargin, 640), historyTop+float64(len(p.places))*p.rowHeight+historyMargin
	p.printf(`<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f"`, width, height)
	p.printf(` font-family="Liberation Mono,Courier New,monospace" font-size="%g">`+"\n", historyFontSize)
	p.printf(`<rect width="100%%" height="100%%" fill="white"/>` + "\n")
	legend := "Ancestors are bold. An unsure letter is in lower case on white, and an unsure gap is gray."
	if !p.letters {
		legend = "Residues of tips are blue and of ancestors orange. What is unsure is pale, or gray for a gap."
	}
	p.text(historyMargin, 20, "", legend)
	p.paintTree()
	p.paintRuler()
	p.paintCells()
	for v, node := range p.Tree.Nodes {
		style, baseline := "", p.y(v)+0.35*historyFontSize
		if !node.IsTip() {
			style = ` font-weight="bold"`
		}
		if p.labels {
			p.text(2*historyMargin+historyTreeWidth, baseline, style, fmt.Sprintf("%.40s", node.Label))
		}
		if p.letters {
			p.text(p.left, baseline, fmt.Sprintf(`%s textLength="%g"`, style, p.width), p.spell(v))
		}
	}
	p.printf("</svg>\n")
	return &p.svg
}

func (p *historyPicture) paintTree() {
	depths := p.Tree.Depths()
	scale := historyTreeWidth / max(slices.Max(depths), 1e-300)
	x := func(v int) float64 { return historyMargin + depths[v]*scale }
	var branches, leaders strings.Builder
	for v, parent := range p.Tree.Parents() {
		if parent >= 0 {
			fmt.Fprintf(&branches, "M%.1f %.1fV%.1fH%.1f", x(parent), p.y(parent), p.y(v), x(v))
		}
		if p.labels {
			fmt.Fprintf(&leaders, "M%.1f %.1fH%g", x(v), p.y(v), 1.7*historyMargin+historyTreeWidth)
		}
	}
	p.printf(`<path d="%s" stroke="#bbb" stroke-dasharray="1 2"/>`+"\n", &leaders)
	p.printf(`<path d="%s" fill="none" stroke="black" stroke-width="%g"/>`+"\n", &branches, min(1, p.rowHeight/2))
	p.printf(`<path d="M%g %gv4h%gv-4" fill="none" stroke="#555"/>`+"\n", historyMargin, historyTop-8, historyTreeWidth)
	p.text(historyMargin+historyTreeWidth/2, historyTop-10, ` text-anchor="middle" fill="#555"`, fmt.Sprintf("%.3g", slices.Max(depths)))
}

func (p *historyPicture) paintRuler() {
	each, step := p.width/float64(p.columns), 10
	for i := 0; float64(step)*each < 55; i++ {
		step = step * [...]int{4, 5, 4}[i%3] / 2 // 20, 50, 100, ...
	}
	for column := step; column <= p.columns; column += step {
		x := p.left + (float64(column)-0.5)*each
		p.printf(`<path d="M%.1f %gv4" stroke="#555"/>`, x, historyTop-6)
		p.text(x, historyTop-10, ` text-anchor="middle" fill="#555"`, fmt.Sprint(column))
	}
}

// paintCells draws all the runs of one color as a single path.
func (p *historyPicture) paintCells() {
	paths, cells := map[string][]byte{}, (p.columns+p.stride-1)/p.stride
	for v := range p.Rows {
		for first, end := 0, 0; first < cells; first = end {
			color := p.color(v, first*p.stride)
			for end++; end < cells && p.color(v, end*p.stride) == color; {
				end++
			}
			if color != "" {
				paths[color] = fmt.Appendf(paths[color], "M%d %d.5H%d", first, p.places[v], end)
			}
		}
	}
	p.printf(`<g transform="translate(%g %g) scale(%g %g)" shape-rendering="crispEdges">`+"\n", p.left, historyTop, p.width/float64(cells), p.rowHeight)
	for _, color := range slices.Sorted(maps.Keys(paths)) {
		p.printf(`<path stroke="%s" d="%s"/>`+"\n", color, paths[color])
	}
	p.printf("</g>\n")
}

func (p *historyPicture) doubtful(v, column int) bool {
	return p.Doubtful != nil && !p.Tree.Nodes[v].IsTip() && p.Doubtful(v, column/p.Alphabet.Width())
}

// color returns the color of a cell, or "" to leave it white.
func (p *historyPicture) color(v, column int) string {
	letter, doubtful := p.Rows[v].Letters[column], p.doubtful(v, column)
	switch {
	case letter == '-' && doubtful:
		return "#b0b0b0"
	case letter == '-' || p.letters && doubtful:
		return ""
	case !p.letters && doubtful:
		return "#f7dfa8"
	case !p.letters && p.Tree.Nodes[v].IsTip():
		return "#56b4e9"
	case !p.letters:
		return "#e69f00"
	}
	groups := []string{"A", "G", "C", "TU"}
	if p.Alphabet.Equal(seq.Protein) {
		groups = []string{"AILMVC", "KRH", "STNQ", "DE", "GP", "FWY"}
	}
	tints := [...]string{"#b3dcf5", "#f5c4a0", "#a8e0c8", "#ebc6dc", "#f8f0a0", "#c9c4f0"}
	for i, group := range groups {
		if strings.IndexByte(group, letter&^0x20) >= 0 {
			return tints[i]
		}
	}
	return "#eeeeee"
}

func (p *historyPicture) spell(v int) string {
	letters := []byte(strings.ToUpper(p.Rows[v].Letters))
	for column, letter := range letters {
		if 'A' <= letter && letter <= 'Z' && p.doubtful(v, column) {
			letters[column] += 'a' - 'A'
		}
	}
	return string(letters)
}
