package tkf

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"gonum.org/v1/gonum/floats"
)

// MixtureAligner is the [Aligner] of a [Mixture]. It takes the time of one
// Aligner for each component, and the memory of one.
type MixtureAligner struct {
	model  *Mixture
	one    Aligner
	counts MixtureCounts // FitTime's
	time   timeObjective
}

// NewMixtureAligner returns a MixtureAligner for m.
func NewMixtureAligner(m *Mixture) *MixtureAligner { return &MixtureAligner{model: m} }

// Reset switches to another model and keeps the scratch memory.
func (a *MixtureAligner) Reset(m *Mixture) { a.model = m }

func (a *MixtureAligner) component(k int) *Aligner {
	a.one.Reset(a.model.components[k])
	return &a.one
}

// LogJoint returns log P(X, Y), summed over all components and alignments. It
// is -Inf for an impossible pair.
func (a *MixtureAligner) LogJoint(p Pair) (float64, error) {
	a.counts.Shares = reuse.Sized(a.counts.Shares, len(a.model.weights))
	return a.model.weigh(a.counts.Shares, func(k int) (float64, error) { return a.component(k).LogJoint(p) })
}

// Shares returns the posterior probability of each component.
func (a *MixtureAligner) Shares(p Pair) ([]float64, error) {
	logJoint, err := a.LogJoint(p)
	if err = cmp.Or(err, p.possible(logJoint)); err != nil {
		return nil, err
	}
	return slices.Clone(a.counts.Shares), nil
}

// MixtureCounts are what is expected of a pair's component and alignment.
type MixtureCounts struct {
	Shares     []float64 // the posterior probability of each component
	Components []Counts  // each already multiplied by its share
}

// Expect sets counts by the Forward-Backward algorithm, reusing its memory,
// and returns log P(X, Y).
func (a *MixtureAligner) Expect(p Pair, counts *MixtureCounts) (float64, error) {
	n, size := len(a.model.weights), a.model.Alphabet().Size()
	counts.Shares, counts.Components = reuse.Sized(counts.Shares, n), reuse.Sized(counts.Components, n)
	for k := range counts.Components {
		counts.Components[k].reset(size)
	}
	logJoint, err := a.model.weigh(counts.Shares, func(k int) (float64, error) {
		return a.component(k).Expect(p, &counts.Components[k])
	})
	for k, share := range counts.Shares {
		c := &counts.Components[k]
		for from := range c.Transitions {
			floats.Scale(share, c.Transitions[from][:])
		}
		floats.Scale(share, c.Matches)
		floats.Scale(share, c.Unmatched)
	}
	return logJoint, err
}

// Posteriors returns the matches whose posterior probability, averaged over the
// components, is at least least, in order of I and then J. Terms below a
// millionth of least are left out of the average.
func (a *MixtureAligner) Posteriors(p Pair, least float64) ([]Posterior, error) {
	shares, err := a.Shares(p)
	if err != nil {
		return nil, err
	}
	var terms []Posterior
	for k, share := range shares {
		if share <= 1e-6*max(least, 0) {
			continue
		}
		matches, err := a.component(k).Posteriors(p, 1e-6*least/share)
		if err != nil {
			return nil, err
		}
		for _, m := range matches {
			terms = append(terms, Posterior{m.I, m.J, share * m.Prob})
		}
	}
	slices.SortStableFunc(terms, comparePosteriors)
	var sums []Posterior
	for _, m := range terms {
		if last := len(sums) - 1; last >= 0 && sums[last].I == m.I && sums[last].J == m.J {
			sums[last].Prob = min(sums[last].Prob+m.Prob, 1)
		} else {
			sums = append(sums, m)
		}
	}
	return slices.DeleteFunc(sums, func(m Posterior) bool { return m.Prob < least }), nil
}

// Viterbi returns the alignment of the most probable combination of component
// and alignment, and the log of that combination's probability with the pair.
func (a *MixtureAligner) Viterbi(p Pair) (Path, float64, error) {
	var bestPath Path
	best := math.Inf(-1)
	_, err := a.model.weigh(make([]float64, len(a.model.weights)), func(k int) (float64, error) {
		path, score, err := a.component(k).Viterbi(p)
		if joint := score + math.Log(a.model.weights[k]); err == nil && joint > best {
			bestPath, best = path, joint
		}
		return score, err
	})
	return bestPath, best, err
}

// objective returns the expected log-likelihood of counts as a function of time.
func (a *MixtureAligner) objective(counts *MixtureCounts) *timeObjective {
	a.time.reset()
	for k, m := range a.model.components {
		// So small a share is beneath the rounding of the others.
		if c := &counts.Components[k]; counts.Shares[k] > 1e-20 {
			a.time.addIndels(m.rates, &c.Transitions)
			a.time.addMatches(m.subst, c.Matches)
		}
	}
	return &a.time
}

// ImproveTime is [Aligner.ImproveTime] for all the components together.
func (a *MixtureAligner) ImproveTime(counts *MixtureCounts, t float64) (float64, error) {
	if n := len(a.model.weights); len(counts.Components) != n || len(counts.Shares) != n {
		return 0, fmt.Errorf("tkf: counts of %d components do not fit a mixture of %d", len(counts.Components), n)
	}
	return a.objective(counts).climb(t)
}

// FitTime is [Aligner.FitTime] for the mixture. Components that differ much in
// speed can give a pair's likelihood several peaks, and it finds one of them.
func (a *MixtureAligner) FitTime(p Pair) (t, logJoint float64, err error) {
	return fitTime(p, a.expectTime)
}

// StepTime is [Aligner.StepTime] for the mixture.
func (a *MixtureAligner) StepTime(p Pair) (float64, error) { return stepTime(p, a.expectTime) }

func (a *MixtureAligner) expectTime(p Pair) (*timeObjective, float64, error) {
	logJoint, err := a.Expect(p, &a.counts)
	return a.objective(&a.counts), logJoint, err
}
