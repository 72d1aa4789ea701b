package tkf

import (
	"fmt"
	"math/rand/v2"
	"slices"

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
	s, x, err := m.startSimulation(rng)
	if err != nil {
		return Pair{}, nil, err
	}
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
	if err := t.Validate(); err != nil {
		return History{}, err
	}
	if err := t.CheckLengths(); err != nil {
		return History{}, err
	}
	s, root, err := m.startSimulation(rng)
	if err != nil {
		return History{}, err
	}
	strands := make([]strand, len(t.Nodes))
	strands[t.Root] = root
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
		letters := m.Alphabet().Decode(strands[v].row(ranks))
		h.Alignment.Rows = append(h.Alignment.Rows, seq.Sequence{Name: node.Label, Letters: letters})
	}
	return h, nil
}

// A strand is a sequence that remembers its links and columns.
type strand struct {
	residues []seq.Symbol
	columns  []int32 // of each residue
	ends     []int   // of each link's fragment, as an index into residues
}

// row returns the strand with its gaps, given the place of each column.
func (s strand) row(ranks []int32) []seq.Symbol {
	row := slices.Repeat([]seq.Symbol{seq.Gap}, len(ranks)-1)
	for k, column := range s.columns {
		row[ranks[column]] = s.residues[k]
	}
	return row
}

type simulation struct {
	model *Model
	rng   *rand.Rand
	// after lists the columns in order: after[c] follows c, and column 0
	// stands for both ends.
	after []int32
}

func (m *Model) startSimulation(rng *rand.Rand) (*simulation, strand, error) {
	// A rare link with a huge fragment is as much trouble as many links.
	if length := max(m.rates.MeanLength(), 1/(1-m.rates.R)); length > maxMeanLength {
		return nil, strand{}, fmt.Errorf("tkf: a mean length of %.3g residues is past the limit of %g for simulation", length, maxMeanLength)
	}
	s := &simulation{model: m, rng: rng, after: []int32{0}}
	var root strand
	kappa, _ := m.rates.kappa()
	s.insertLinks(&root, 0, kappa, kappa)
	return s, root, nil
}

// insertLinks appends fresh links to dst, in new columns that follow column:
// one with probability first, and each further one with probability next.
func (s *simulation) insertLinks(dst *strand, column int32, first, next float64) {
	for chance := first; s.rng.Float64() < chance; chance = next {
		for more := true; more; more = s.rng.Float64() < s.model.rates.R {
			fresh := int32(len(s.after))
			s.after = append(s.after, s.after[column])
			s.after[column], column = fresh, fresh
			dst.residues = append(dst.residues, s.model.subst.Draw(s.rng))
			dst.columns = append(dst.columns, fresh)
		}
		dst.ends = append(dst.ends, len(dst.residues))
	}
}

// descend returns what becomes of parent after time t.
func (s *simulation) descend(parent strand, t float64) (strand, error) {
	branch, err := s.model.rates.At(t)
	if err != nil {
		return strand{}, err
	}
	link := branch.Link()
	changed := make([]seq.Symbol, len(parent.residues))
	s.model.subst.Evolve(s.rng, changed, parent.residues, t)

	var child strand
	s.insertLinks(&child, 0, link.Beta, link.Beta)
	begin := 0
	for _, end := range parent.ends {
		first := link.Gamma
		if s.rng.Float64() < link.Alpha {
			first = link.Beta
			child.residues = append(child.residues, changed[begin:end]...)
			child.columns = append(child.columns, parent.columns[begin:end]...)
			child.ends = append(child.ends, len(child.residues))
		}
		s.insertLinks(&child, parent.columns[end-1], first, link.Beta)
		begin = end
	}
	return child, nil
}

// ranks returns the place of each column in the alignment.
func (s *simulation) ranks() []int32 {
	ranks := make([]int32, len(s.after))
	for c, rank := s.after[0], int32(0); c != 0; c, rank = s.after[c], rank+1 {
		ranks[c] = rank
	}
	return ranks
}
