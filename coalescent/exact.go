package coalescent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// ErrTooLarge reports data with too many states for the exact likelihood.
var ErrTooLarge = errors.New("too many states to sum exactly")

// exactBudget bounds states × genotypes, and so the time and memory, of the
// exact likelihood.
const exactBudget = 1 << 23

// LogLikelihood returns the log of the probability of the data given the sizes,
// with the tips labeled and the sites in no order. It sums over all paths by the
// recursion of Griffiths and Tavaré (1994). Unrooted, that is the sum of the
// rooted likelihoods over every genotype as the root.
//
// The work grows exponentially. Past some 20 tips and 20 sites the error wraps
// [ErrTooLarge], and the SMC estimate of package mcmc takes over.
func (p *Phylogeny) LogLikelihood(sizes []float64) (float64, error) {
	sizes, err := p.IntervalSizes(sizes)
	if err != nil {
		return 0, err
	}
	type reached struct {
		state  *State
		logSum float64
	}
	level := []reached{{state: p.Start()}}
	var (
		moved State
		key   []byte
		work  int
	)
	for range p.NumEvents() {
		var next []reached
		index := map[string]int{}
		for _, from := range level {
			k := from.state.lineages
			for g := range p.parent {
				e, ok := from.state.Event(int32(g))
				if !ok {
					continue
				}
				logSum := from.logSum + math.Log(e.Probability(k, sizes[p.NumTips()-k]))
				moved.Set(from.state)
				moved.Apply(e)
				key = moved.appendKey(key[:0])
				if i, seen := index[string(key)]; seen {
					old := next[i].logSum
					next[i].logSum = max(old, logSum) + math.Log1p(math.Exp(-math.Abs(old-logSum)))
					continue
				}
				if work += len(p.parent); work > exactBudget {
					return 0, fmt.Errorf("coalescent: %d tips and %d sites: %w", p.NumTips(), p.NumSites(), ErrTooLarge)
				}
				index[string(key)] = len(next)
				next = append(next, reached{moved.Clone(), logSum})
			}
		}
		level = next
	}
	// One state is left for each possible root.
	top, sum := math.Inf(-1), 0.0
	for _, root := range level {
		top = max(top, root.logSum)
	}
	for _, root := range level {
		sum += math.Exp(root.logSum - top)
	}
	return top + math.Log(sum), nil
}

// appendKey writes the lineage counts, which determine the rest of a state.
func (s *State) appendKey(key []byte) []byte {
	for _, c := range s.genotypes {
		key = binary.AppendUvarint(key, uint64(c.lineages))
	}
	return key
}
