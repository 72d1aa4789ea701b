package em

import (
	"iter"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

// A Tally holds statistics as named groups of counts. Tallies can be added,
// scaled and stored without knowing the model, so a [Learner] whose statistics
// are a Tally also runs on the minibatches of package svi.
//
// A group is a vector, or one vector for each of several times. What is absent
// is zero. Like any map, a Tally must be made before it is added to.
type Tally map[string]map[float64][]float64

// Counts returns the n counts of a group that has no times, to read or to add
// to. They are made on first use.
func (t Tally) Counts(group string, n int) []float64 { return t.At(group, 0, n) }

// At is like Counts, for the counts that a group has at one time.
func (t Tally) At(group string, time float64, n int) []float64 {
	bins := t[group]
	if bins == nil {
		bins = map[float64][]float64{}
		t[group] = bins
	}
	counts := bins[time]
	if counts == nil {
		counts = make([]float64, n)
		bins[time] = counts
	}
	return counts
}

// Spread adds weight times counts to a group, shared among the times of a grid
// as in [TimeBins.Spread].
func (t Tally) Spread(group string, time, weight float64, counts []float64) {
	for node, share := range gridShares(time) {
		bin := t.At(group, node, len(counts))
		for i, n := range counts { // floats.AddScaled would move counts to the heap
			bin[i] += weight * share * n
		}
	}
}

// Bins yields the times of a group in increasing order, each with its counts.
func (t Tally) Bins(group string) iter.Seq2[float64, []float64] {
	return func(yield func(float64, []float64) bool) {
		for _, time := range slices.Sorted(maps.Keys(t[group])) {
			if !yield(time, t[group][time]) {
				return
			}
		}
	}
}

// Total returns the counts of a group summed over its times, or nil if there is
// no such group.
func (t Tally) Total(group string) []float64 {
	var total []float64
	for _, counts := range t.Bins(group) {
		if total == nil {
			total = make([]float64, len(counts))
		}
		floats.Add(total, counts)
	}
	return total
}

// AddScaled adds weight times other to t. A group must have the same length in
// both.
func (t Tally) AddScaled(weight float64, other Tally) {
	for group, bins := range other {
		for time, counts := range bins {
			floats.AddScaled(t.At(group, time, len(counts)), weight, counts)
		}
	}
}

// drain moves the counts of t to total, and keeps their memory. It passes over
// empty bins, so that total does not depend on what t held before.
func (t Tally) drain(total Tally) {
	for group, bins := range t {
		if total[group] == nil {
			total[group] = map[float64][]float64{}
		}
		for time, counts := range bins {
			if slices.ContainsFunc(counts, func(n float64) bool { return n != 0 }) {
				floats.Add(total.At(group, time, len(counts)), counts)
				clear(counts)
			}
		}
	}
}

// Scale multiplies every count by f.
func (t Tally) Scale(f float64) {
	for _, bins := range t {
		for _, counts := range bins {
			floats.Scale(f, counts)
		}
	}
}

// Subst returns a group as the statistics of a substitution model with the
// given number of states. They share the group's memory.
func (t Tally) Subst(group string, size int) ctmc.Stats {
	counts := t.Counts(group, size*(size+2))
	return ctmc.Stats{Start: counts[:size:size], Dwell: counts[size : 2*size : 2*size], Jumps: counts[2*size:]}
}

// SpreadTransitions is Spread for a table of transitions.
func (t Tally) SpreadTransitions(group string, time, weight float64, n *tkf.Transitions) {
	var flat [len(n) * len(n)]float64
	for from := range n {
		copy(flat[from*len(n):], n[from][:])
	}
	t.Spread(group, time, weight, flat[:])
}

// TimeBins returns a copy of a group that SpreadTransitions filled.
func (t Tally) TimeBins(group string) TimeBins {
	bins := make(TimeBins, len(t[group]))
	for time, flat := range t[group] {
		n := new(tkf.Transitions)
		for from := range n {
			copy(n[from][:], flat[from*len(n):])
		}
		bins[time] = n
	}
	return bins
}
