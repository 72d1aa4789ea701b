package mcmc

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/coalescent"
)

// maxParticleSteps bounds particles × events, and so the memory of a filter.
const maxParticleSteps = 1 << 24

// ParticleFilterOptions tunes [ParticleFilter].
type ParticleFilterOptions struct {
	Particles int // 0 means 1000, or as many as fit in memory
	Seed      uint64
}

// A ParticleFilterResult is the outcome of one pass of the particle filter.
type ParticleFilterResult struct {
	// LogLikelihood is the log of an unbiased estimate of the likelihood that
	// [coalescent.Phylogeny.LogLikelihood] gives exactly. Compare several seeds
	// to see its error.
	LogLikelihood float64

	// Path is drawn by backward sampling. It follows the posterior as the number
	// of particles grows.
	Path coalescent.Path
}

// ParticleFilter runs sequential Monte Carlo over evolutionary paths, given one population
// size or one for each interval (Specht and Palacios 2025, Appendix D). Particles
// move by [coalescent.State.Propose] and are resampled when their effective number
// falls below half. A canceled pass has no result.
func ParticleFilter(ctx context.Context, data *coalescent.Phylogeny, sizes []float64, opt ParticleFilterOptions) (ParticleFilterResult, error) {
	sizes, err := data.IntervalSizes(sizes)
	if err != nil {
		return ParticleFilterResult{}, err
	}
	if opt.Particles == 0 {
		opt.Particles = min(1000, maxParticleSteps/data.NumEvents())
	}
	iv := newIntervals(data.NumTips(), nil)
	iv.sizes = sizes
	f, err := newParticleFilter(newSource(opt.Seed, 0), data, iv, opt.Particles)
	if err != nil {
		return ParticleFilterResult{}, err
	}
	f.start()
	var res ParticleFilterResult
	for i := range data.NumEvents() {
		if err := ctx.Err(); err != nil {
			return ParticleFilterResult{}, err
		}
		res.LogLikelihood += math.Log(f.advance(i))
	}
	f.drawBackward()
	res.Path = f.path()
	return res, nil
}

// A particleFilter is a pathMover: with a path in current it runs conditional SMC
// (Andrieu, Doucet and Holenstein 2010), holding particle 0 to that path.
type particleFilter struct {
	*intervals
	rng     *source
	data    *coalescent.Phylogeny
	current []coalescent.Event

	// A state's key is the sum of its lineages' random tags, so the difference
	// of two keys tells which event, if any, leads from one state to the other.
	tags   []uint64
	events map[uint64]coalescent.Event

	origin        *coalescent.State
	states, spare []coalescent.State
	weights, sums []float64
	history       [][]particle // by event
	resampled     []bool       // before each event
	lineages      []int32
}

// A particle is a record of one particle just after an event.
type particle struct {
	event  coalescent.Event
	key    uint64
	weight float64
}

func newParticleFilter(rng *source, data *coalescent.Phylogeny, iv *intervals, particles int) (*particleFilter, error) {
	events := data.NumEvents()
	if particles < 2 || particles > maxParticleSteps/events {
		return nil, fmt.Errorf("mcmc: these data allow 2 to %d particles, not %d", maxParticleSteps/events, particles)
	}
	f := &particleFilter{
		intervals: iv, rng: rng, data: data,
		events:    map[uint64]coalescent.Event{},
		origin:    data.Start(),
		states:    make([]coalescent.State, particles),
		spare:     make([]coalescent.State, particles),
		weights:   make([]float64, particles),
		sums:      make([]float64, particles),
		history:   slices.Collect(slices.Chunk(make([]particle, events*particles), particles)),
		resampled: make([]bool, events),
		lineages:  make([]int32, data.NumSites()+1),
	}
	var tags source
	for g := range int32(len(f.lineages)) {
		f.tags = append(f.tags, tags.Uint64())
		possible := []coalescent.Event{{From: g, To: g}}
		if parent, _ := data.Parent(int(g)); parent >= 0 {
			possible = append(possible, coalescent.Event{From: g, To: int32(parent)}, coalescent.Event{From: int32(parent), To: g})
		}
		for _, e := range possible {
			f.events[f.keyChange(e)] = e
		}
	}
	return f, nil
}

func (f *particleFilter) keyChange(e coalescent.Event) uint64 {
	if e.Coalesces() {
		return -f.tags[e.From]
	}
	return f.tags[e.To] - f.tags[e.From]
}

func (f *particleFilter) start() {
	for p := range f.states {
		f.states[p].Set(f.origin)
		f.weights[p] = 1 / float64(len(f.states))
		f.history[0][p].key = 0
	}
}

// advance gives every particle its event number i, and returns that step's factor
// in the estimate of the likelihood.
func (f *particleFilter) advance(i int) float64 {
	now := f.history[i]
	if i > 0 {
		copy(now, f.history[i-1])
		f.resampled[i] = floats.Dot(f.weights, f.weights)*float64(len(now)) > 2
		if f.resampled[i] {
			f.resample(now, f.history[i-1])
		}
	}
	rng, total := f.rng.rand(), 0.0
	for p := range now {
		s := &f.states[p]
		var e coalescent.Event
		if p == 0 && f.current != nil {
			e = f.current[i]
		} else {
			e = s.Propose(rng)
		}
		f.weights[p] *= e.Probability(s.Lineages(), f.sizes[f.tips-s.Lineages()]) / s.Proposal(e)
		total += f.weights[p]
		s.Apply(e)
		now[p].event = e
		now[p].key += f.keyChange(e)
	}
	for p := range now {
		f.weights[p] /= total
		now[p].weight = f.weights[p]
	}
	return total
}

// resample is multinomial, the scheme under which holding one particle is valid.
func (f *particleFilter) resample(now, before []particle) {
	floats.CumSum(f.sums, f.weights)
	for p := range now {
		ancestor := 0
		if p > 0 || f.current == nil {
			ancestor = f.drawFromSums()
		}
		f.spare[p].Set(&f.states[ancestor])
		now[p], f.weights[p] = before[ancestor], 1/float64(len(now))
	}
	f.states, f.spare = f.spare, f.states
}

func (f *particleFilter) drawFromSums() int {
	return sort.SearchFloat64s(f.sums, (1-f.rng.uniform())*f.sums[len(f.sums)-1])
}

// drawBackward draws the current path from the root down. Wherever the particles
// were resampled, it picks anew among all those that could have led to the state
// already drawn (Godsill, Doucet and West 2004; Whiteley 2010).
func (f *particleFilter) drawBackward() {
	last := len(f.history) - 1
	if f.current == nil {
		f.current = make([]coalescent.Event, last+1)
	}
	floats.CumSum(f.sums, f.weights)
	p := f.drawFromSums()
	clear(f.lineages)
	f.lineages[f.history[last][p].event.To] = 1
	k := 1
	for i := last; i >= 0; i-- {
		here := f.history[i][p]
		e := here.event
		if f.resampled[i] {
			for q, before := range f.history[i-1] {
				f.weights[q] = 0
				if link, ok := f.link(before.key, here.key); ok {
					lineages := k
					if link.Coalesces() {
						lineages++
					}
					f.weights[q] = before.weight * link.Probability(lineages, f.sizes[f.tips-lineages])
				}
			}
			floats.CumSum(f.sums, f.weights)
			p = f.drawFromSums()
			e, _ = f.link(f.history[i-1][p].key, here.key)
		}
		f.current[i] = e
		f.lineages[e.From]++
		if e.Coalesces() {
			k++
		} else {
			f.lineages[e.To]--
		}
	}
}

// link returns the event between two states, the later of which is in lineages.
func (f *particleFilter) link(before, after uint64) (coalescent.Event, bool) {
	e, ok := f.events[after-before]
	e.Lineages = f.lineages[e.From] + 1
	return e, ok
}

func (f *particleFilter) move() {
	f.start()
	for i := range f.history {
		f.advance(i)
	}
	f.drawBackward()
}

func (f *particleFilter) ratesChanged() {}

func (f *particleFilter) countMutations() {
	clear(f.mutations)
	j := 0
	for _, e := range f.current {
		if e.Coalesces() {
			j++
		} else {
			f.mutations[j]++
		}
	}
}

func (f *particleFilter) path() coalescent.Path {
	path := make(coalescent.Path, len(f.current))
	for i, e := range f.current {
		path[i] = e.From
	}
	return path
}
