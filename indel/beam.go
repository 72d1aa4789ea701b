package indel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// MaxBeamCells bounds the look-ahead at one node, which takes 4 bytes for each
// pair of residues of two children. It allows two of 16,000 residues.
const MaxBeamCells = 1 << 28

// BeamOptions tunes [BeamASR] and [BeamAncestors].
type BeamOptions struct {
	// Width is the number of unfinished ancestors that are kept, up to 4,096.
	// 0 means 8.
	Width int
	// Threads is the number of nodes that BeamASR searches at once. 0 means one
	// for each core.
	Threads int
	// Progress is called by BeamASR after each ancestor, from one goroutine at a
	// time.
	Progress func(Step)
}

// A Descendant is a child of the ancestor that is sought.
type Descendant struct {
	Residues []seq.Symbol // without gaps
	Time     float64      // the branch length; less than tkf.MinTime counts as that
}

// A Candidate is a sequence a for the ancestor of children c.
type Candidate struct {
	Residues []seq.Symbol
	// Score is log P(a) + Σ log P(c|a), each summed over all alignments.
	Score float64
}

// BeamAncestors searches for the most probable ancestor of some sequences, with
// no alignment (Holmes and Large, B.5.2). It returns up to opt.Width candidates,
// the best first.
//
// The ancestor grows a letter at a time. Unfinished ancestors are ranked by their
// probability together with that of the rest of the children, which the backward
// values of a pair HMM between two children foretell. That rank favors typical
// ancestors, which across a very long gap are not the most probable, so copies of
// the shortest and the longest child are tried too.
func BeamAncestors(ctx context.Context, m *tkf.Model, children []Descendant, opt BeamOptions) ([]Candidate, error) {
	if m == nil || len(children) == 0 {
		return nil, errors.New("indel: the beam search needs a model and a child")
	}
	if opt.Width < 0 || opt.Width > 4096 {
		return nil, fmt.Errorf("indel: the beam's width is %d, but must be from 0 to 4096", opt.Width)
	}
	s, err := newBeamSearch(ctx, m, children)
	if err != nil {
		return nil, err
	}
	width := cmp.Or(opt.Width, 8)
	finished, err := s.run(ctx, width)
	if err != nil {
		return nil, err
	}
	var candidates []Candidate
	for _, f := range finished {
		candidates = append(candidates, Candidate{Residues: f.prefix.spell()})
	}
	byLength := func(a, b Descendant) int { return cmp.Compare(len(a.Residues), len(b.Residues)) }
	for _, child := range []Descendant{slices.MinFunc(children, byLength), slices.MaxFunc(children, byLength)} {
		copied := definite(m.Alphabet(), child.Residues)
		if !slices.ContainsFunc(candidates, func(c Candidate) bool { return slices.Equal(c.Residues, copied) }) {
			candidates = append(candidates, Candidate{Residues: copied})
		}
	}
	// The search drops unlikely alignments, so its scores are a little low.
	aligner := tkf.NewAligner(m)
	for i, c := range candidates {
		prior, err := m.LogSinglet(c.Residues)
		if err != nil {
			return nil, err
		}
		c.Score = prior
		for _, child := range s.children {
			joint, err := aligner.LogJoint(tkf.Pair{X: c.Residues, Y: child.Residues, Time: child.Time})
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			c.Score += joint - prior
		}
		candidates[i] = c
	}
	slices.SortStableFunc(candidates, func(a, b Candidate) int { return cmp.Compare(b.Score, a.Score) })
	if math.IsInf(candidates[0].Score, -1) {
		return nil, fmt.Errorf("indel: %w", tkf.ErrImpossible)
	}
	return candidates[:min(len(candidates), width)], nil
}

// definite returns a copy of residues with a plain state for each ambiguous one.
func definite(a *seq.Alphabet, residues []seq.Symbol) []seq.Symbol {
	plain := make([]seq.Symbol, len(residues))
	for i, s := range residues {
		plain[i] = seq.Symbol(bits.TrailingZeros64(a.States(s)))
	}
	return plain
}

// BeamASR reconstructs every ancestor of t by [BeamAncestors], from the tips up.
// Rows are matched to tips by name, and their gaps are ignored. The result is
// indexed like t.Nodes, and a tip has its own residues and a score of 0.
//
// An ancestor sees only its children. With an alignment at hand, [InferPresence]
// and [VarAnc] use the whole tree.
func BeamASR(ctx context.Context, rows []seq.Sequence, t *tree.Tree, m *tkf.Model, opt BeamOptions) ([]Candidate, error) {
	if m == nil {
		return nil, errors.New("indel: no model")
	}
	rowOfTip, err := matchTips(rows, t)
	if err != nil {
		return nil, err
	}
	residues, err := seq.Family{Rows: rows}.Residues(m.Alphabet())
	if err != nil {
		return nil, err
	}
	best := make([]Candidate, len(t.Nodes))
	for tip, v := range t.Tips() {
		best[v].Residues = residues[rowOfTip[tip]]
	}
	var mu sync.Mutex
	step := Step{Stage: "searching for ancestors", Total: len(t.Nodes) - len(rows)}
	for _, level := range ancestorsByHeight(t) {
		err := parallel.For(ctx, opt.Threads, len(level), func(_, i int) error {
			v := level[i]
			var children []Descendant
			for _, child := range t.Nodes[v].Children {
				children = append(children, Descendant{best[child].Residues, t.Nodes[child].Length})
			}
			candidates, err := BeamAncestors(ctx, m, children, opt)
			if err != nil {
				return fmt.Errorf("%w (at %s)", err, t.Describe(v))
			}
			best[v] = candidates[0]
			mu.Lock()
			defer mu.Unlock()
			if step.Done++; opt.Progress != nil {
				opt.Progress(step)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return best, nil
}

// ancestorsByHeight groups the inner nodes so that each comes after its children.
func ancestorsByHeight(t *tree.Tree) (levels [][]int) {
	heights := make([]int, len(t.Nodes))
	for _, v := range t.Postorder() {
		for _, child := range t.Nodes[v].Children {
			heights[v] = max(heights[v], heights[child]+1)
		}
		if heights[v] > len(levels) {
			levels = append(levels, nil)
		}
		if heights[v] > 0 {
			levels[heights[v]-1] = append(levels[heights[v]-1], v)
		}
	}
	return levels
}
