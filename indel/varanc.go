package indel

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// VarAncOptions tunes [VarAnc].
type VarAncOptions struct {
	// Keep picks the nodes and sites whose posteriors are stored, at 8 bytes a
	// state. nil keeps all.
	Keep    func(node, site int) bool
	Threads int // 0 means all cores
}

// Residues holds the posterior distribution of each ancestor's residue at each
// site, given that it had one there.
type Residues struct {
	// LogLikelihood is that of the tips' letters. It is the same for every
	// history, so it adds to [Presence.LogLikelihood] and to [Gaps.LogJoint].
	LogLikelihood float64

	size   int
	places [][]int32   // by node and site: 1 + the place among those kept, or 0
	kept   [][]float64 // by node
}

// At returns the probability of each state, or nil for a tip and for what was
// not kept. The caller must not change it.
func (r *Residues) At(node, site int) []float64 {
	if r.places[node] == nil || r.places[node][site] == 0 {
		return nil
	}
	end := int(r.places[node][site]) * r.size
	return r.kept[node][end-r.size : end : end]
}

// VarAnc infers the ancestors' residues, summing over the classes of m, such as
// gamma rates. For a plain model pass [ctmc.Model.Mixture].
//
// Holmes and Large (B.5.3) fit a product of one distribution for each column.
// Under TKF91 and TKF92 that is exact after one sweep, since no indel depends on a
// letter, and the sweep is Felsenstein's algorithm with gaps as missing data. A
// branch counts as at least [tkf.MinTime] long, so that tips at distance 0 may
// differ.
func VarAnc(ctx context.Context, a seq.Alignment, t *tree.Tree, m *ctmc.Mixture, opt VarAncOptions) (*Residues, error) {
	if m == nil || m.Len() == 0 {
		return nil, errors.New("indel: no model")
	}
	rowOfTip, err := matchTips(a.Rows, t)
	if err != nil {
		return nil, err
	}
	symbols, err := a.Encode(m.Alphabet())
	if err != nil {
		return nil, err
	}
	sites, names, lengths := len(symbols[0]), t.TipNames(), lengthsAtLeast(t, tkf.MinTime)
	r := &Residues{size: m.Alphabet().Size(), places: make([][]int32, len(t.Nodes)), kept: make([][]float64, len(t.Nodes))}
	r.reserve(t, sites, opt.Keep)

	// Pruning a block at a time bounds the memory of what is not kept.
	const blockSize = 512
	block := make([][]seq.Symbol, len(names))
	for first := 0; first < sites; first += blockSize {
		end := min(first+blockSize, sites)
		for tip, row := range rowOfTip {
			block[tip] = symbols[row][first:end]
		}
		patterns, err := ctmc.PatternsOf(m.Alphabet(), names, block)
		if err != nil {
			return nil, err
		}
		pruner, err := ctmc.NewPruner(patterns, t, opt.Threads)
		if err != nil {
			return nil, err
		}
		logLikelihood, err := pruner.LogLikelihood(ctx, m, lengths)
		if errors.Is(err, ctmc.ErrImpossible) && first > 0 {
			return nil, fmt.Errorf("indel: counting from site %d: %w", first+1, err)
		} else if err != nil {
			return nil, err
		}
		marginals, err := pruner.Marginals(ctx, m, lengths)
		if err != nil {
			return nil, err
		}
		r.LogLikelihood += logLikelihood
		for v := range t.Nodes {
			for site := first; site < end && r.places[v] != nil; site++ {
				copy(r.At(v, site), marginals.At(v, site-first))
			}
		}
	}
	return r, nil
}

func (r *Residues) reserve(t *tree.Tree, sites int, keep func(node, site int) bool) {
	for v := range t.Nodes {
		if t.Nodes[v].IsTip() {
			continue
		}
		r.places[v] = make([]int32, sites)
		var n int32
		for site := range sites {
			if keep == nil || keep(v, site) {
				n++
				r.places[v][site] = n
			}
		}
		r.kept[v] = make([]float64, int(n)*r.size)
	}
}

// Best returns the most probable state and its probability, or [seq.Gap] and 0
// where At is nil.
func (r *Residues) Best(node, site int) (seq.Symbol, float64) {
	posterior := r.At(node, site)
	if posterior == nil {
		return seq.Gap, 0
	}
	top := slices.Max(posterior)
	return seq.Symbol(slices.Index(posterior, top)), top
}
