package indel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// MaxCells is the most nodes × sites that [NewGaps] takes.
const MaxCells = 1 << 28

// Gaps is what an indel model sees of an alignment on a rooted tree: which tips
// have a residue at which sites. It is immutable.
//
// A branch counts as at least a hundredth of the mean branch length, since no
// indel could happen on one of length 0.
type Gaps struct {
	tree      *tree.Tree
	parents   []int
	postorder []int
	times     []float64 // by node, with the floor applied
	sites     int
	// minimal has a node present only on a path between two tips that are. Every
	// history contains it, and has the same tips.
	minimal history
}

// NewGaps matches the rows of a to the tips of t by name, and takes t.Root for
// the root. A site is one column, or three for codons. An unknown letter is a
// residue. Every column is used: call [seq.Alignment.MatchColumns] first to
// leave out those that nobody aligned.
func NewGaps(a seq.Alignment, alphabet *seq.Alphabet, t *tree.Tree) (*Gaps, error) {
	if alphabet == nil {
		return nil, errors.New("indel: no alphabet")
	}
	rowOfTip, err := matchTips(a.Rows, t)
	if err != nil {
		return nil, err
	}
	if err := checkCells(len(t.Nodes), a.Columns()/alphabet.Width()); err != nil {
		return nil, err
	}
	symbols, err := a.Encode(alphabet)
	if err != nil {
		return nil, err
	}
	g := &Gaps{tree: t.Clone(), parents: t.Parents(), postorder: t.Postorder(), sites: len(symbols[0])}
	g.minimal = newHistory(len(t.Nodes), g.sites)
	for i, v := range t.Tips() {
		for site, s := range symbols[rowOfTip[i]] {
			if s != seq.Gap {
				g.minimal[v].set(site)
			}
		}
	}
	g.connect(g.minimal)
	g.times = lengthsAtLeast(t, max(tkf.MinTime/100, t.Length()/float64(len(t.Nodes)-1)/100))
	return g, nil
}

// matchTips checks that t has lengths and can have ancestors, and returns the row
// of each of its tips.
func matchTips(rows []seq.Sequence, t *tree.Tree) ([]int, error) {
	if t == nil {
		return nil, errors.New("indel: no tree")
	}
	if err := t.Validate(); err != nil {
		return nil, err
	}
	rowOfTip, err := seq.MatchNames(t.TipNames(), rows)
	if err != nil {
		return nil, err
	}
	if len(rows) < 2 {
		return nil, errOneSequence
	}
	return rowOfTip, t.CheckLengths()
}

var errOneSequence = errors.New("indel: there is only one sequence, and ancestors need at least two")

func checkCells(nodes, sites int) error {
	if float64(nodes)*float64(sites) > MaxCells {
		return fmt.Errorf("indel: %d nodes × %d sites is past the limit of %d; split the alignment", nodes, sites, MaxCells)
	}
	return nil
}

// lengthsAtLeast returns the length of the branch above each node, raised to floor.
func lengthsAtLeast(t *tree.Tree, floor float64) []float64 {
	lengths := make([]float64, len(t.Nodes))
	for v, node := range t.Nodes {
		lengths[v] = floor
		if v != t.Root {
			lengths[v] = max(node.Length, floor)
		}
	}
	return lengths
}

// Sites returns the number of sites.
func (g *Gaps) Sites() int { return g.sites }

// connect completes each site of h along the paths between its present nodes.
func (g *Gaps) connect(h history) {
	// A part is a node itself, or the subtree of one of its children.
	below, twoParts := h.clone(), newHistory(len(h), g.sites)
	for _, v := range g.postorder {
		if parent := g.parents[v]; parent >= 0 {
			tallyRow(below[parent], twoParts[parent], below[v])
		}
	}
	outside := newHistory(len(h), g.sites)
	for _, v := range slices.Backward(g.postorder) {
		parent := g.parents[v]
		if parent < 0 {
			continue
		}
		for i := range outside[v] {
			outside[v][i] = outside[parent][i] | twoParts[parent][i] | below[parent][i]&^below[v][i]
			crossing := outside[v][i] & below[v][i]
			h[v][i] |= crossing
			h[parent][i] |= crossing
		}
	}
}

// LogJoint returns the log probability of a whole history: the root's length at
// equilibrium, times the path of matches, insertions and deletions on each
// branch. present is indexed by node and site, as [Presence.Called] is. It must
// agree with the tips, and the nodes present at a site must be connected.
func (g *Gaps) LogJoint(rates tkf.Rates, present [][]bool) (float64, error) {
	if len(present) != len(g.minimal) {
		return 0, fmt.Errorf("indel: the history has %d rows for %d nodes", len(present), len(g.minimal))
	}
	h := newHistory(len(present), g.sites)
	for v, row := range present {
		if len(row) != g.sites {
			return 0, fmt.Errorf("indel: the history of %s has %d sites, not %d", g.tree.Describe(v), len(row), g.sites)
		}
		for site, is := range row {
			if is {
				h[v].set(site)
			}
		}
		if g.tree.Nodes[v].IsTip() && !slices.Equal(h[v], g.minimal[v]) {
			return 0, fmt.Errorf("indel: the history differs from the alignment at %s", g.tree.Describe(v))
		}
	}
	connected := h.clone()
	g.connect(connected)
	for v := range h {
		if !slices.Equal(h[v], connected[v]) {
			return 0, fmt.Errorf("indel: in the history %s lacks a residue that nodes on both sides of it have", g.tree.Describe(v))
		}
	}
	w, err := g.weigh(rates)
	if err != nil {
		return 0, err
	}
	return w.logProb(g.count(h)), nil
}

// fitch returns a history with the fewest changes, which may be disconnected.
// The rule for polytomies is that of Hartigan (1973).
func (g *Gaps) fitch() history {
	h := g.minimal.clone()
	lean := make([]int, len(h)) // 1 for present, -1 for absent, 0 for either
	for site := range g.sites {
		for _, v := range g.postorder {
			votes := 0
			for _, child := range g.tree.Nodes[v].Children {
				votes += lean[child]
			}
			if g.tree.Nodes[v].IsTip() {
				if votes = -1; h[v].has(site) {
					votes = 1
				}
			}
			lean[v] = cmp.Compare(votes, 0)
		}
		for _, v := range slices.Backward(g.postorder) {
			if parent := g.parents[v]; lean[v] == 0 && parent >= 0 {
				lean[v] = lean[parent]
			}
			if h[v].unset(site); lean[v] >= 0 {
				h[v].set(site)
			}
		}
	}
	return h
}
