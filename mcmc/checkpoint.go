package mcmc

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/internal/store"
)

// ErrOtherRun reports a checkpoint that was made with other data or options.
var ErrOtherRun = errors.New("the checkpoint belongs to a run with other data or options")

var checkpointFormat = store.Format{Name: "ramus-mcmc-checkpoint", Version: 1}

type savedRun struct {
	Fingerprint [sha256.Size]byte
	State       runState
	Chains      []chainState
}

// fingerprint covers everything that the draws depend on.
func (r *run) fingerprint() [sha256.Size]byte {
	o := r.opt
	text := fmt.Appendln(nil, r.data.Rooted(), r.data.NumTips(), r.data.NumSites(), r.model.numSizes,
		o.FixedSizes, slices.Index(samplers, o.Sampler), o.Particles, o.Samples, o.Chains, o.Thin, o.MaxIter, o.Seed)
	if m := r.model; m.explicit || o.Prior != nil {
		// A prior is known by what it makes of one set of parameters.
		x := make([]float64, m.numSizes+len(m.others))
		for i := range x {
			x[i] = 1 / float64(i+2)
		}
		var h coalescent.History
		m.prior.Fill(&h, x)
		text = fmt.Appendf(text, "%.9g %.9g", h, m.prior.LogPrior(x)) // rounded, as processors differ in exp
		text = fmt.Appendln(text, m.sizePrior, m.ages, m.sites, m.knownRate, m.ratePrior)
	}
	for tip := range r.data.NumTips() {
		text = fmt.Appendln(text, r.data.Genotype(tip))
	}
	for g := range r.data.NumSites() + 1 {
		parent, _ := r.data.Parent(g)
		text = fmt.Appendln(text, parent)
	}
	return sha256.Sum256(text)
}

func (r *run) checkpoint() error {
	if r.opt.Checkpoint == nil {
		return nil
	}
	saved := savedRun{Fingerprint: r.fingerprint(), State: r.runState}
	for _, c := range r.chains {
		saved.Chains = append(saved.Chains, c.state())
	}
	// The draws go one by one, as gob would build one message of them all twice.
	saved.State.History.Draws = nil
	var payload, out bytes.Buffer
	encoder := gob.NewEncoder(&payload)
	err := errors.Join(encoder.Encode(saved), encoder.Encode(len(r.History.Draws)))
	payload.Grow(len(r.History.Draws) * (17*r.data.NumTips() + 9*len(r.model.ages) + 9*r.model.numSizes))
	for _, d := range r.History.Draws {
		err = errors.Join(err, encoder.Encode(d))
	}
	if err = errors.Join(err, checkpointFormat.WriteBinary(&out, payload.Bytes())); err != nil {
		return fmt.Errorf("mcmc: checkpoint: %w", err)
	}
	return r.opt.Checkpoint(out.Bytes())
}

func (r *run) resume() error {
	saved, err := decodeRun(r.opt.Resume)
	if err != nil {
		return fmt.Errorf("mcmc: checkpoint: %w", err)
	}
	if saved.Fingerprint != r.fingerprint() || len(saved.Chains) != len(r.chains) {
		return fmt.Errorf("mcmc: %w", ErrOtherRun)
	}
	if !r.fits(saved) {
		return fmt.Errorf("mcmc: checkpoint: %w: its state does not fit the run", store.ErrDamaged)
	}
	r.runState, r.opt.Resume = saved.State, nil
	for i, state := range saved.Chains {
		if r.chains[i], err = restoreChain(r.data, r.opt, i, state); err != nil {
			return err
		}
	}
	return nil
}

func decodeRun(checkpoint []byte) (saved savedRun, err error) {
	payload, err := checkpointFormat.ReadBinary(bytes.NewReader(checkpoint))
	if err != nil {
		return saved, err
	}
	decoder := gob.NewDecoder(bytes.NewReader(payload))
	var count int
	if err := errors.Join(decoder.Decode(&saved), decoder.Decode(&count)); err != nil {
		return saved, err
	}
	for range count {
		var d Draw
		if err := decoder.Decode(&d); err != nil {
			return saved, err
		}
		saved.State.History.Draws = append(saved.State.History.Draws, d)
	}
	return saved, nil
}

// fits reports whether a checkpoint is sound enough to go on from. Its checksum
// has already ruled out damage by accident.
func (r *run) fits(saved savedRun) bool {
	s, h := saved.State, saved.State.History
	fresh := newHistory(len(r.chains), r.data.NumTips())
	ok := h.Chains == fresh.Chains && h.Capacity == fresh.Capacity && h.Stride > 0 && h.Rows >= 0 && len(h.Draws) <= h.Capacity*h.Chains &&
		s.Thin > 0 && s.Thin < 1e15 && s.Start >= 0 && s.Cycle >= s.Start && (s.Cycle-s.Start)/s.Thin == h.Rows && (s.NextLook > s.Cycle || s.Finished) &&
		s.Samples >= 0 && (r.opt.Samples == 0 || s.Samples <= r.opt.Samples) && (s.Samples == 0 || len(h.Draws) > 0)
	for _, d := range h.Draws {
		ok = ok && r.isTree(d.Genealogy) && len(d.Sizes) == r.model.numSizes && len(d.Others) == len(r.model.others)
	}
	for _, c := range saved.Chains {
		ok = ok && c.Cycles == s.Cycle && (c.Tree == nil && !r.model.explicit || r.isTree(c.Tree) && len(c.Branch) == r.data.NumSites() && c.numbersItsTree())
		ok = ok && (!r.model.explicit || len(c.Parameters) == r.model.numSizes+len(r.model.others) && c.Rate > 0)
	}
	return ok
}

func (r *run) isTree(g *coalescent.Genealogy) bool {
	return g != nil && g.NumTips() == r.data.NumTips() && len(g.Ages) == len(r.model.ages) && g.Validate() == nil
}

// numbersItsTree reports whether ByRank numbers each coalescence once, and Branch
// lists each mutation once.
func (c *chainState) numbersItsTree() bool {
	tips := c.Tree.NumTips()
	sorted := slices.Sorted(slices.Values(c.ByRank))
	if len(sorted) != tips-1 || int(sorted[0]) != tips || int(sorted[tips-2]) != 2*tips-2 || len(slices.Compact(sorted)) != tips-1 {
		return false
	}
	counts := make([]int32, 2*tips-1)
	for _, v := range c.Branch {
		if v < 0 || int(v) >= len(counts) {
			return false
		}
		counts[v]++
	}
	byRank := slices.Clone(counts)
	for j, v := range c.ByRank {
		byRank[tips+j] = counts[v]
	}
	return slices.Equal(byRank, c.Tree.Mutations) && byRank[2*tips-2] == 0
}
