package mcmc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A Sampler is a way of moving through the posterior. All have the same target.
type Sampler string

// The samplers. The zero value means Fast.
const (
	// Fast alternates between moves of the timed tree and of its path. With fixed
	// sizes and few mutations it sweeps the path alone, which is quicker there.
	Fast Sampler = "fast"

	// Paper is the sampler of Specht and Palacios (2025): sweeps of adjacent
	// transpositions, then a Laplace proposal for all sizes at once. Shifts of
	// the log sizes follow, as that proposal alone misses their tails.
	Paper Sampler = "paper"

	// SMC is the particle Gibbs sampler of that paper's Appendix D, with backward
	// sampling, and the sizes updated as in Paper. It suits small data only.
	SMC Sampler = "smc"
)

// samplers are in the order by which checkpoints know them.
var samplers = []Sampler{Fast, Paper, SMC}

// A run has converged when the least effective sample size is at least MinESS and
// the greatest R-hat is below MaxRHat, over all ranked times and log sizes.
const (
	MinESS  = 200
	MaxRHat = 1.01
)

const maxChains = 256

// ErrImproper reports data without a polymorphic site, which give no posterior
// for an unknown population size: every smaller size fits them better.
var ErrImproper = errors.New("no polymorphic site is left, so the population size cannot be estimated")

// Options tunes [Run]. The zero value infers a Skyline and runs until it converges.
type Options struct {
	// FixedSizes, if not empty, fixes the population size: one value, or one for
	// each interval from the most recent, in the units of package coalescent.
	FixedSizes []float64

	// Groups is the number of unknown sizes under the Skyline prior; 1 is a
	// constant size. 0 means [coalescent.DefaultGroups] or, with a Clock, 10; see
	// [coalescent.NewDatedSkyline].
	Groups int

	// Prior, if not nil, takes the place of that Skyline.
	Prior coalescent.Prior

	// SizePrior is that of the size at time 0. The zero value is flat in the log
	// or, with a Clock, has a median of 100 and an SD of 6.
	SizePrior LogNormal

	// Clock dates the tips. Without it they have one age, and a sequence mutates
	// once in a unit of time.
	Clock *Clock

	Sampler   Sampler
	Particles int // of SMC; 0 means 32

	// Samples is the number of draws after the burn-in, over all chains. 0 means
	// as many as it takes to converge.
	Samples int
	Chains  int // 0 means 4
	Thin    int // cycles between draws; 0 means about half the autocorrelation time

	// MaxIter limits the cycles of each chain if Samples is 0. The burn-in takes
	// at most half of it in any case. 0 means 1,000,000, or 20,000 for SMC.
	MaxIter int

	Threads int // 0 means all cores; results do not depend on it
	Seed    uint64

	// Draw receives each draw after the burn-in, one from each chain in turn. It
	// may keep the draw but not change it. An error ends the run.
	Draw func(Draw) error

	// Progress is called several times a second. The callbacks run one at a time,
	// on the caller's goroutine.
	Progress func(Step)

	// Checkpoint receives the state of the run every CheckpointEvery (0 means 30
	// seconds), and when the context ends. An error ends the run.
	Checkpoint      func(state []byte) error
	CheckpointEvery time.Duration

	// Resume is a checkpoint of a run with the same data and options. The draws
	// that follow it, and the result, are those of the unbroken run.
	Resume []byte
}

// complete checks the options and fills in the defaults.
func (o Options) complete(data *coalescent.Phylogeny) (Options, error) {
	o.Sampler = cmp.Or(o.Sampler, Fast)
	switch {
	case data == nil || data.NumTips() == 0:
		return o, errors.New("mcmc: no data")
	case !slices.Contains(samplers, o.Sampler):
		return o, fmt.Errorf("mcmc: unknown sampler %q", o.Sampler)
	case min(o.Groups, o.Particles, o.Samples, o.Chains, o.Thin, o.MaxIter) < 0:
		return o, errors.New("mcmc: groups, particles, samples, chains, thinning and cycles cannot be negative")
	case o.Chains > maxChains:
		return o, fmt.Errorf("mcmc: %d chains are more than the limit of %d", o.Chains, maxChains)
	case float64(o.Samples+1)*float64(o.Thin) > 1e15:
		return o, fmt.Errorf("mcmc: %d samples thinned by %d would never finish", o.Samples, o.Thin)
	case len(o.FixedSizes) > 0 && o.Groups > 0:
		return o, errors.New("mcmc: groups are for unknown sizes, not for fixed ones")
	case len(o.FixedSizes) > 0:
		if _, err := data.IntervalSizes(o.FixedSizes); err != nil {
			return o, err
		}
	}
	m, err := o.model(data.NumTips())
	if err != nil {
		return o, err
	}
	if data.NumSites() == 0 && !m.fixed && m.sizePrior.precision() == 0 {
		return o, fmt.Errorf("mcmc: %w", ErrImproper)
	}
	if o.Sampler == SMC {
		o.Particles, o.MaxIter = cmp.Or(o.Particles, 32), cmp.Or(o.MaxIter, 20_000)
	}
	o.Chains, o.MaxIter = cmp.Or(o.Chains, 4), cmp.Or(o.MaxIter, 1_000_000)
	o.CheckpointEvery = cmp.Or(o.CheckpointEvery, 30*time.Second)
	return o, nil
}
