package tree

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// Heights chooses where [MaxCladeCredibility] puts the nodes.
type Heights uint8

const (
	// CommonAncestorHeights puts a node at the mean, over all trees, of the
	// height of its tips' most recent common ancestor (Heled and Bouckaert
	// 2013). No branch can then be negative. A rare clade may lie above its
	// own interval, which covers only the trees that have the clade.
	CommonAncestorHeights Heights = iota
	// MedianHeights uses the median over the trees that have the clade. A rare
	// clade can then come out above its parent, on a negative branch.
	MedianHeights
	// MeanHeights is like MedianHeights, with the mean.
	MeanHeights
	// KeepHeights keeps the branch lengths of the chosen sample.
	KeepHeights
)

// heightSummary gathers, from each sample, heights for the nodes of one target.
type heightSummary struct {
	target    *Tree
	postorder []int
	taxon     []int // of each tip of target
	node      map[cladeID]int

	own      [][]float64 // each clade's heights in the trees that have it
	ancestor []float64   // the sum of the heights of each clade's common ancestor

	// Scratch about the sample being added.
	rank      []int     // of each taxon, from left to right
	tipHeight []float64 // by rank
	joins     rangeMax  // joins[0][r]: the height at which ranks r and r+1 meet
}

func newHeightSummary(target *sample) *heightSummary {
	nodes, tips := len(target.Nodes), target.NumTips()
	h := &heightSummary{
		target:    target.Tree,
		postorder: target.postorder,
		taxon:     slices.Clone(target.taxon),
		node:      make(map[cladeID]int, tips),
		own:       make([][]float64, nodes),
		ancestor:  make([]float64, nodes),
		rank:      make([]int, tips),
		tipHeight: make([]float64, tips),
		joins:     newRangeMax(tips - 1),
	}
	for v, id := range target.forks() {
		h.node[id] = v
	}
	return h
}

func (h *heightSummary) add(t *sample) {
	heights := t.Depths()
	top := slices.Max(heights)
	for v := range heights {
		heights[v] = top - heights[v]
	}

	tips := 0
	spans := t.spans(t.postorder, func(v int) int {
		h.rank[t.taxon[v]], h.tipHeight[tips] = tips, heights[v]
		tips++
		return tips - 1
	})
	for v, id := range t.forks() {
		if u, ok := h.node[id]; ok {
			h.own[u] = append(h.own[u], heights[v])
		}
		for _, c := range t.Nodes[v].Children[1:] {
			h.joins[0][spans[c].first-1] = heights[v]
		}
	}
	h.joins.build()

	// The common ancestor of some tips is the highest join between the
	// leftmost and the rightmost of them.
	for u, s := range h.target.spans(h.postorder, func(u int) int { return h.rank[h.taxon[u]] }) {
		if s.tips == 1 {
			h.ancestor[u] += h.tipHeight[s.first]
		} else {
			h.ancestor[u] += h.joins.max(s.first, s.last)
		}
	}
}

// annotate replaces the target's annotations, inner labels and lengths, which
// described just one sample.
func (h *heightSummary) annotate(trees int, opt MCCOptions) {
	t := h.target
	t.Name, t.Rooting = "MCC", Rooted
	intervalKey := "height_" + strconv.FormatFloat(100*opt.Mass, 'g', 6, 64) + "%_HPD"
	heights := make([]float64, len(t.Nodes))
	for v, own := range h.own {
		node := &t.Nodes[v]
		heights[v] = h.ancestor[v] / float64(trees)
		if node.IsTip() {
			node.Annotations = []Annotation{{"height", formatFloat(heights[v])}}
			continue
		}
		slices.Sort(own)
		n, mean := len(own), 0.0
		for _, x := range own {
			mean += x
		}
		mean /= float64(n)
		median := (own[(n-1)/2] + own[n/2]) / 2
		node.Label = ""
		node.Annotations = []Annotation{
			{"posterior", formatFloat(float64(n) / float64(trees))},
			{"height", formatFloat(mean)},
			{"height_median", formatFloat(median)},
			{intervalKey, formatInterval(shortestInterval(own, opt.Mass))},
			{"height_range", formatInterval(own[0], own[n-1])},
		}
		switch opt.Heights {
		case MedianHeights:
			heights[v] = median
		case MeanHeights:
			heights[v] = mean
		}
	}
	if opt.Heights == KeepHeights {
		return
	}
	t.Nodes[t.Root].Length, t.Nodes[t.Root].HasLength = 0, false
	for v := range t.Nodes {
		for _, c := range t.Nodes[v].Children {
			t.Nodes[c].Length = heights[v] - heights[c]
		}
	}
}

// shortestInterval returns the narrowest range that holds the given share of the
// sorted values, rounded to a whole number of them as TreeAnnotator does.
func shortestInterval(sorted []float64, mass float64) (low, high float64) {
	width := max(1, int(math.Round(mass*float64(len(sorted))))) - 1
	low, high = sorted[0], sorted[width]
	for i, end := range sorted[width:] {
		if end-sorted[i] < high-low {
			low, high = sorted[i], end
		}
	}
	return low, high
}

// formatFloat writes 1 as 1.0, as TreeAnnotator does, so that a reader that takes
// an annotation's type from its text finds the same type on every node.
func formatFloat(x float64) string {
	if x == math.Trunc(x) && math.Abs(x) < 1e15 {
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}

func formatInterval(low, high float64) string {
	return "{" + formatFloat(low) + "," + formatFloat(high) + "}"
}

// rangeMax is a sparse table: entry i of level k is the greatest of the 2^k
// values from i. Level 0 holds the values themselves.
type rangeMax [][]float64

func newRangeMax(n int) rangeMax {
	var levels rangeMax
	for width := 1; width <= n; width *= 2 {
		levels = append(levels, make([]float64, n-width+1))
	}
	return levels
}

func (m rangeMax) build() {
	for k := 1; k < len(m); k++ {
		left, right := m[k-1], m[k-1][1<<(k-1):]
		for i := range m[k] {
			m[k][i] = max(left[i], right[i])
		}
	}
}

// max returns the greatest value in [from, to), which must not be empty.
func (m rangeMax) max(from, to int) float64 {
	k := bits.Len(uint(to-from)) - 1
	return max(m[k][from], m[k][to-1<<k])
}
