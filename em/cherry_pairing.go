package em

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/fastcherries"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// A pairing is the rows of a family in pairs, and the trees that paired them.
type pairing struct {
	pairs  [][2]int
	times  []float64 // of the pairs, or nil if they are to be estimated
	forest []rowTree
}

// A rowTree is a tree with lengths, whose tips are rows.
type rowTree struct {
	*tree.Tree
	rowOf []int // by node
}

func (t rowTree) cherries() (pairs [][2]int, times []float64, err error) {
	cherries, err := t.Cherries()
	for _, c := range cherries {
		pairs, times = append(pairs, [2]int{t.rowOf[c.A], t.rowOf[c.B]}), append(times, c.Distance)
	}
	return pairs, times, err
}

// joinedRows is the size of group at which neighbor joining takes over.
const joinedRows = 64

func (f *cherryFinder) pairBySplitting(ctx context.Context, rng *rand.Rand, rows [][]seq.Symbol) (p pairing, err error) {
	pairer := fastcherries.NewPairer(rows, f.settings.Model.Size())
	var joinErr error
	if f.settings.Method != FastCherries {
		pairer.Small = joinedRows
		pairer.Finish = func(group []int) (pairs [][2]int) {
			t, err := joinRows(ctx, group, pairer.Distance)
			if err == nil {
				p.forest = append(p.forest, t)
				pairs, _, err = t.cherries()
			}
			joinErr = cmp.Or(joinErr, err)
			return pairs
		}
	}
	p.pairs, err = pairer.Pair(ctx, rng)
	return p, cmp.Or(err, joinErr)
}

// joinRows returns the neighbor-joining tree of a group, given the share of
// columns in which two rows differ. Rows that have nothing in common, as two
// fragments of one gene may, get the group's mean distance.
func joinRows(ctx context.Context, group []int, differ func(x, y int) float64) (rowTree, error) {
	n := len(group)
	names, shares := make([]string, n), make([]float64, n*n)
	var sum, known float64
	for i, row := range group {
		names[i] = strconv.Itoa(row)
		for j := range i {
			if shares[i*n+j] = differ(row, group[j]); shares[i*n+j] < 1 {
				sum, known = sum+shares[i*n+j], known+1
			}
		}
	}
	t, err := tree.NeighborJoining(ctx, names, func(i, j int) float64 {
		share := shares[max(i, j)*n+min(i, j)]
		if share == 1 && known > 0 {
			share = sum / known
		}
		return share / max(1-share, 0.1) // for many states, and exponential rates
	})
	if err != nil {
		return rowTree{}, err
	}
	joined := rowTree{t, make([]int, len(t.Nodes))}
	for v := range t.Nodes {
		t.Nodes[v].Length = max(t.Nodes[v].Length, 0)
		if t.Nodes[v].IsTip() {
			joined.rowOf[v], _ = strconv.Atoi(t.Nodes[v].Label)
		}
	}
	return joined, nil
}

func (f *cherryFinder) pairByTree(family CherryFamily, rows [][]seq.Symbol) (p pairing, err error) {
	if err := family.Tree.Validate(); err != nil {
		return p, err
	}
	t := rowTree{family.Tree, make([]int, len(family.Tree.Nodes))}
	timed := !f.settings.FitTimes && slices.ContainsFunc(t.Nodes, func(n tree.Node) bool { return n.HasLength })
	if !timed {
		t.Tree = t.Clone()
		for v := range t.Nodes {
			t.Nodes[v].Length, t.Nodes[v].HasLength = 1, true
		}
	}
	rowOfTip, err := seq.MatchNames(t.TipNames(), family.Rows)
	if err != nil {
		return p, err
	}
	for i, v := range t.Tips() {
		t.rowOf[v] = rowOfTip[i]
	}
	p.forest = []rowTree{t}
	if p.pairs, p.times, err = t.cherries(); err != nil {
		return p, err
	}
	if timed {
		return p, f.checkUnit(p, rows)
	}
	// Ancestors start from equal branches that add up to the pairs' differences.
	pairer, differ := fastcherries.NewPairer(rows, f.settings.Model.Size()), 0.0
	for _, pair := range p.pairs {
		differ += pairer.Distance(pair[0], pair[1])
	}
	length := differ / max(floats.Sum(p.times), 1)
	for v := range t.Nodes {
		t.Nodes[v].Length = length
	}
	p.times = nil
	return p, nil
}

// checkUnit refuses given times that are far from what the sequences show, as
// those of a dated tree are.
func (f *cherryFinder) checkUnit(p pairing, rows [][]seq.Symbol) error {
	const factor, slack, longest = 8, 30, 50
	m := f.settings.Model
	saturation := 1 - floats.Dot(m.Freqs(), m.Freqs())
	var seen, expected float64
	for i, t := range p.times {
		differ := -saturation * math.Expm1(-t/saturation)
		for j, a := range rows[p.pairs[i][0]] {
			if b := rows[p.pairs[i][1]][j]; int(max(a, b)) < m.Size() {
				if expected += differ; a != b {
					seen++
				}
			}
		}
	}
	const advice = "give lengths in substitutions per site, or ask for the times to be fitted"
	if mean := floats.Sum(p.times) / float64(len(p.times)); mean > longest {
		return fmt.Errorf("its pairs are %.3g apart on average; %s", mean, advice)
	}
	if max(seen, expected) > factor*min(seen, expected)+slack {
		return fmt.Errorf("its branch lengths imply %.0f differences within the pairs, but there are %.0f; %s", expected, seen, advice)
	}
	return nil
}

// drawnBranches is a forest with a row at every node, less the insert columns.
type drawnBranches struct {
	nodes  []fastcherries.Node[seq.Symbol]
	rates  []float64
	rateOf []uint8
}

func (f *cherryFinder) drawBranches(ctx context.Context, rng *rand.Rand, p pairing, rows [][]seq.Symbol) *drawnBranches {
	var b drawnBranches
	for _, t := range p.forest {
		parents, place := t.Parents(), make([]int, len(t.Nodes))
		for _, v := range t.Preorder() {
			node := fastcherries.Node[seq.Symbol]{Parent: -1, Time: t.Nodes[v].Length, Tip: t.Nodes[v].IsTip()}
			if v != t.Root {
				node.Parent = place[parents[v]]
			}
			if node.Tip {
				node.Row = rows[t.rowOf[v]]
			}
			place[v], b.nodes = len(b.nodes), append(b.nodes, node)
		}
	}
	if len(b.nodes) > 0 {
		b.rates, b.rateOf = f.timer.DrawAncestors(ctx, rng, b.nodes)
	}
	return &b
}

// countBranches keeps every column, even one whose time is beyond the grid:
// leaving out the shortest branches would lose the changes that were drawn there.
func (t CherryTensor) countBranches(b *drawnBranches) {
	n := t.Alphabet.Size()
	squares := make([][]float64, len(b.rates))
	for _, node := range b.nodes {
		if node.Parent < 0 {
			for _, s := range node.Row {
				if int(s) < n {
					t.Roots[s]++
				}
			}
			continue
		}
		for k, rate := range b.rates {
			bin, _ := fastcherries.Nearest(t.Times, rate*node.Time)
			squares[k] = t.Matches[bin*n*n:][:n*n]
		}
		for j, from := range b.nodes[node.Parent].Row {
			if to := node.Row[j]; int(to) < n {
				squares[b.rateOf[j]][int(from)*n+int(to)]++
			}
		}
	}
}
