package tkf

import (
	"fmt"
	"math/rand/v2"

	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// Limits of a simulation.
const (
	maxMeanLength = 1e6
	maxCells      = 1 << 30 // nodes times columns
)

// History is a simulated family with its true alignment and ancestors.
type History struct {
	// Tree is a copy of the given tree in which every node has a label.
	Tree *tree.Tree
	// Alignment has one row for each of Tree.Nodes, in the same order.
	Alignment seq.Alignment
}

// Tips returns the true alignment of the tips, without the columns that reach
// none of them.
func (h History) Tips() seq.Alignment {
	tips := h.Tree.Tips()
	seen := make([]bool, h.Alignment.Columns())
	for _, v := range tips {
		for k, c := range []byte(h.Alignment.Rows[v].Letters) {
			seen[k] = seen[k] || c != '-'
		}
	}
	a := seq.Alignment{Name: h.Alignment.Name}
	for _, v := range tips {
		row := h.Alignment.Rows[v]
		var letters []byte
		for k, c := range []byte(row.Letters) {
			if seen[k] {
				letters = append(letters, c)
			}
		}
		a.Rows = append(a.Rows, seq.Sequence{Name: row.Name, Letters: string(letters)})
	}
	return a
}

// SimulatePair draws an ancestor from the equilibrium and evolves it for time
// t. It returns the pair and its true alignment.
func (m *Model) SimulatePair(rng *rand.Rand, t float64) (Pair, Path, error) {
	return simulatePair(m.singleDomain(), m.MeanLength(), rng, t)
}

// SimulatePair is [Model.SimulatePair] for MixDom.
func (m *MixDom) SimulatePair(rng *rand.Rand, t float64) (Pair, Path, error) {
	return simulatePair(m.params, m.MeanLength(), rng, t)
}

func simulatePair(p MixDomParams, meanLength float64, rng *rand.Rand, t float64) (Pair, Path, error) {
	s, err := newSimulation(p, meanLength, rng)
	if err != nil {
		return Pair{}, nil, err
	}
	x := s.root()
	y, err := s.descend(x, t)
	if err != nil {
		return Pair{}, nil, err
	}
	ranks := s.ranks()
	path, err := PathOf(x.row(ranks), y.row(ranks))
	return Pair{X: x.residues, Y: y.residues, Time: t}, path, err
}

// SimulateTree draws the root's sequence from the equilibrium and evolves it
// down t, whose branches must all have lengths. Fragments keep their
// boundaries from one branch to the next.
//
// The mean length may be up to a million residues, and the alignment may have
// up to 2³⁰ cells.
func (m *Model) SimulateTree(rng *rand.Rand, t *tree.Tree) (History, error) {
	return simulateTree(m.singleDomain(), m.MeanLength(), rng, t)
}

// SimulateTree is [Model.SimulateTree] for MixDom. Domains, fragments and sites
// keep their boundaries, types and classes from one branch to the next.
func (m *MixDom) SimulateTree(rng *rand.Rand, t *tree.Tree) (History, error) {
	return simulateTree(m.params, m.MeanLength(), rng, t)
}

func simulateTree(p MixDomParams, meanLength float64, rng *rand.Rand, t *tree.Tree) (History, error) {
	if err := t.Validate(); err != nil {
		return History{}, err
	}
	if err := t.CheckLengths(); err != nil {
		return History{}, err
	}
	s, err := newSimulation(p, meanLength, rng)
	if err != nil {
		return History{}, err
	}
	strands := make([]*strand, len(t.Nodes))
	strands[t.Root] = s.root()
	for _, v := range t.Preorder() {
		for _, child := range t.Nodes[v].Children {
			if strands[child], err = s.descend(strands[v], t.Nodes[child].Length); err != nil {
				return History{}, err
			}
			if len(s.after) > maxCells/len(t.Nodes) {
				return History{}, fmt.Errorf("tkf: the alignment of %d nodes grew past the limit of %d cells", len(t.Nodes), maxCells)
			}
		}
	}

	h := History{Tree: t.Clone()}
	h.Tree.LabelInner("N")
	ranks := s.ranks()
	for v, node := range h.Tree.Nodes {
		letters := p.Classes[0].Alphabet().Decode(strands[v].row(ranks))
		h.Alignment.Rows = append(h.Alignment.Rows, seq.Sequence{Name: node.Label, Letters: letters})
	}
	return h, nil
}
