package coalescent

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
)

// ErrInvalidPath reports a list of genotypes that is no history of the data.
var ErrInvalidPath = errors.New("invalid evolutionary path")

// Population sizes must lie in this range, which keeps rates and times finite.
const (
	MinSize = 1e-250
	MaxSize = 1e250
)

// A Path is an evolutionary path: the genotype in which each event happened,
// from the tips to the root. Its last entry is the root's genotype.
type Path []int32

// Events replays a path. The error wraps [ErrInvalidPath] and names the first
// event that cannot happen.
func (p *Phylogeny) Events(path Path) ([]Event, error) {
	if len(path) != p.NumEvents() {
		return nil, fmt.Errorf("coalescent: %w: %d events for data that need %d", ErrInvalidPath, len(path), p.NumEvents())
	}
	s := p.Start()
	events := make([]Event, len(path))
	for i, g := range path {
		e, ok := s.Event(g)
		if !ok {
			return nil, fmt.Errorf("coalescent: %w: event %d: genotype %d can neither coalesce nor mutate", ErrInvalidPath, i, g)
		}
		s.Apply(e)
		events[i] = e
	}
	return events, nil
}

// RandomPath returns a valid path, drawn event by event with [State.Propose].
// It is a start for a sampler, not a draw from the posterior.
func (p *Phylogeny) RandomPath(rng *rand.Rand) Path {
	s := p.Start()
	path := make(Path, p.NumEvents())
	for i := range path {
		e := s.Propose(rng)
		s.Apply(e)
		path[i] = e.From
	}
	return path
}

// IntervalSizes checks population sizes and returns one for each of the
// NumTips − 1 intervals, the most recent first. A single size stands for all of
// them, here and in every method of Phylogeny that takes sizes.
func (p *Phylogeny) IntervalSizes(sizes []float64) ([]float64, error) {
	all := make([]float64, p.NumTips()-1)
	if len(sizes) != 1 && len(sizes) != len(all) {
		return nil, fmt.Errorf("coalescent: %d population sizes for %d intervals", len(sizes), len(all))
	}
	for j := range all {
		all[j] = sizes[min(j, len(sizes)-1)]
		if err := checkPopulation(all[j]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func checkPopulation(size float64) error {
	if size >= MinSize && size <= MaxSize {
		return nil
	}
	return fmt.Errorf("coalescent: population size %g is not between %g and %g", size, MinSize, MaxSize)
}

// LogProbability returns the log of the joint probability of the path and the
// data given the sizes: the product of [Event.Probability] along the path.
func (p *Phylogeny) LogProbability(path Path, sizes []float64) (float64, error) {
	sizes, err := p.IntervalSizes(sizes)
	if err != nil {
		return 0, err
	}
	events, err := p.Events(path)
	if err != nil {
		return 0, err
	}
	sum, j := 0.0, 0
	for _, e := range events {
		sum += math.Log(e.Probability(p.NumTips()-j, sizes[j]))
		if e.Coalesces() {
			j++
		}
	}
	return sum, nil
}

// Genealogy draws a timed tree given the path and the sizes. Each event follows
// an exponential wait at the [EventRate], and each coalescence joins a uniform
// pair of its genotype's lineages.
func (p *Phylogeny) Genealogy(rng *rand.Rand, path Path, sizes []float64) (*Genealogy, error) {
	sizes, err := p.IntervalSizes(sizes)
	if err != nil {
		return nil, err
	}
	events, err := p.Events(path)
	if err != nil {
		return nil, err
	}
	// Every lineage leaves its genotype by an event, but for the last, so one
	// place for each event and one more is room for all.
	room := make([]int32, len(p.parent))
	for _, g := range path {
		room[g]++
	}
	room[path[len(path)-1]]++
	lineages := make([][]int32, len(p.parent))
	arena := make([]int32, len(path)+1)
	for g, size := range room {
		lineages[g], arena = arena[:0:size], arena[size:]
	}
	for tip, g := range p.genotype {
		lineages[g] = append(lineages[g], int32(tip))
	}

	n := p.NumTips()
	out := newGenealogy(n)
	now, j := 0.0, 0
	for _, e := range events {
		now += rng.ExpFloat64() / EventRate(n-j, sizes[j])
		v := takeRandom(rng, &lineages[e.From])
		if e.Coalesces() {
			out.Times[j], out.Children[j] = now, [2]int32{v, takeRandom(rng, &lineages[e.From])}
			v = int32(n + j)
			j++
		} else {
			out.Mutations[v]++
		}
		lineages[e.To] = append(lineages[e.To], v)
	}
	return out, nil
}

func takeRandom(rng *rand.Rand, pool *[]int32) int32 {
	s := *pool
	i, last := rng.IntN(len(s)), len(s)-1
	v := s[i]
	s[i] = s[last]
	*pool = s[:last]
	return v
}
