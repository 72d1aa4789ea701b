package mcmc

import (
	"math"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A Draw is one sample from the posterior.
type Draw struct {
	Sample int // its number among the kept draws of a [Run], from 0
	Chain  int // from 0
	Cycle  int // of its chain, the burn-in included

	// Genealogy is the tree. For unrooted data, the mutations on its branches
	// also tell where in the phylogeny the root lies.
	Genealogy *coalescent.Genealogy

	// Sizes and Others are the parameters of the prior, the first as sizes and not
	// as logs. A Skyline has a size for each group, and no others.
	Sizes, Others []float64

	Rate float64 // substitutions per site per year, or 0 without a [Clock]
}

// A Chain is one Markov chain, for callers who drive it themselves. [Run] adds
// the burn-in, thinning, diagnostics and checkpoints.
type Chain struct {
	number, cycles int
	rng            *source
	sampler        sampler
}

type sampler interface {
	cycle()
	describe(to *Draw)
	save(to *chainState)
}

// A chainState is all that a chain carries from one cycle to the next.
type chainState struct {
	Cycles int
	Random uint64
	Sizes  []float64 // by interval, unless there is a dater

	Parameters []float64 // of a dater
	Rate       float64

	Path coalescent.Path // of a pathSampler

	Tree           *coalescent.Genealogy // of a treeSampler
	ByRank, Branch []int32
}

// sweepsPerCycle is the number of sweeps between two Laplace updates, which cost
// about as much as all of them.
const sweepsPerCycle = 32

// NewChain starts a chain at a random tree and size. It takes the model, the
// sampler and the seed from opt; chains of different numbers are independent.
func NewChain(data *coalescent.Phylogeny, opt Options, number int) (*Chain, error) {
	opt, err := opt.complete(data)
	if err != nil {
		return nil, err
	}
	state, err := randomState(data, opt, movesTrees(data, opt), newSource(opt.Seed, number))
	if err != nil {
		return nil, err
	}
	return restoreChain(data, opt, number, state)
}

func randomState(data *coalescent.Phylogeny, opt Options, trees bool, rng *source) (state chainState, err error) {
	m, err := opt.model(data.NumTips())
	if err != nil {
		return state, err
	}
	sizes := opt.FixedSizes
	if len(sizes) == 0 || m.explicit {
		sizes = []float64{max(data.Watterson(), 0.01) * math.Exp(rng.symmetric())}
	}
	if state.Sizes, err = data.IntervalSizes(sizes); err != nil {
		return state, err
	}
	state.Path = data.RandomPath(rng.rand())
	if trees || m.explicit {
		if state.Tree, err = data.Genealogy(rng.rand(), state.Path, sizes); err != nil {
			return state, err
		}
		for _, v := range rng.rand().Perm(len(state.Sizes)) {
			state.ByRank = append(state.ByRank, int32(data.NumTips()+v))
		}
	}
	if m.explicit {
		m.start(&state, opt.FixedSizes, rng)
	}
	state.Random = uint64(*rng)
	return state, nil
}

// movesTrees chooses between the fast cycle and sweeps of the path. A sweep is
// many times cheaper, but passes one mutation at a time.
func movesTrees(data *coalescent.Phylogeny, opt Options) bool {
	few := data.NumSites() <= min(3*data.NumTips(), 300)
	return opt.Sampler == Fast && (len(opt.FixedSizes) == 0 || !few)
}

// restoreChain builds the sampler that a state belongs to.
func restoreChain(data *coalescent.Phylogeny, opt Options, number int, state chainState) (*Chain, error) {
	m, err := opt.model(data.NumTips())
	if err != nil {
		return nil, err
	}
	rng := source(state.Random)
	c := &Chain{number: number, cycles: state.Cycles, rng: &rng}
	var trees *treeSampler
	if state.Tree != nil {
		t := newTimedTree(c.rng, state.Tree, state.ByRank, data.Rooted())
		copy(t.branch, state.Branch) // the same mutations, in the order that they had
		trees = &treeSampler{tree: t, path: newUnfolding(t), mutations: make([]int32, len(t.times))}
		c.sampler = trees
	}
	if m.explicit {
		trees.pacer, err = newDater(trees.tree, m, state.Parameters, state.Rate)
		return c, err
	}

	iv := newIntervals(data.NumTips(), m.prior.(*coalescent.Skyline))
	if iv.sizes, err = data.IntervalSizes(state.Sizes); err != nil {
		return nil, err
	}
	iv.updateRates()
	var sky *skyline
	if !m.fixed {
		sky = newSkyline(c.rng, iv)
	}
	if trees == nil {
		c.sampler, err = c.newPathSampler(data, opt, state.Path, iv, sky)
		return c, err
	}
	trees.mutations, trees.pacer = iv.mutations, newIntervalPacer(trees.path, iv, sky)
	return c, nil
}

func (c *Chain) newPathSampler(data *coalescent.Phylogeny, opt Options, path coalescent.Path, iv *intervals, sky *skyline) (sampler, error) {
	events, err := data.Events(path)
	if err != nil {
		return nil, err
	}
	s := &pathSampler{intervals: iv, rng: c.rng, data: data, moves: 1}
	if sky != nil {
		s.sizer = newLaplaceSizer(sky)
	}
	if opt.Sampler == SMC {
		filter, err := newParticleFilter(c.rng, data, iv, opt.Particles)
		if err != nil {
			return nil, err
		}
		filter.current, s.mover = events, filter
		return s, nil
	}
	s.mover = newSwapper(c.rng, data, events, iv)
	if sky != nil {
		s.moves = sweepsPerCycle
	}
	return s, nil
}

// Advance runs a number of cycles. A cycle offers a move to every part of the
// state, and allocates nothing.
func (c *Chain) Advance(cycles int) {
	for range cycles {
		c.sampler.cycle()
		c.cycles++
	}
}

// Draw returns a copy of the present state. If that is a path, the times and the
// topology are drawn now.
func (c *Chain) Draw() Draw {
	d := Draw{Chain: c.number, Cycle: c.cycles}
	c.sampler.describe(&d)
	return d
}

// state shares memory with the chain.
func (c *Chain) state() chainState {
	state := chainState{Cycles: c.cycles, Random: uint64(*c.rng)}
	c.sampler.save(&state)
	return state
}
