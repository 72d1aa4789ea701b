package em

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/seq"
)

// maximize sets the frequencies to the maximum of Σ arrivals_i·ln π_i - cost_i·π_i
// on the simplex. That is π_i = arrivals_i/(cost_i + λ), with the λ that makes
// them add up to 1.
func (b *freqBlock) maximize() {
	// Work with y = λ + the least cost, which is positive and suffers no
	// cancellation. The sum is convex in y, so from a start where one term alone is
	// 1, Newton's method rises to the root and cannot overshoot.
	least := math.Inf(1)
	for i, count := range b.arrivals {
		if count > 0 {
			least = min(least, b.cost[i])
		}
	}
	y := 0.0
	for i, count := range b.arrivals {
		if count > 0 {
			y = max(y, count-(b.cost[i]-least))
		}
	}
	for rising := true; rising; {
		var sum, slope float64
		for i, count := range b.arrivals {
			if count > 0 {
				divisor := b.cost[i] - least + y
				b.freqs[i] = count / divisor
				sum += b.freqs[i]
				slope += b.freqs[i] / divisor
			} else {
				b.freqs[i] = min(b.freqs[i], minSubstFreq)
			}
		}
		next := y + (sum-1)/slope
		rising, y = sum > 1+1e-15 && next > y, next
	}
	b.applyFloor()
}

// applyFloor raises small frequencies, but not those of removed states.
func (b *freqBlock) applyFloor() {
	for i, f := range b.freqs {
		if f > 0 || b.arrivals[i] > 0 {
			b.freqs[i] = max(f, minSubstFreq)
		}
	}
	floats.Scale(1/floats.Sum(b.freqs), b.freqs)
}

// startProduct makes the frequencies equal, so that they are a product over
// bases whatever they were before.
func (b *freqBlock) startProduct() {
	if floats.Sum(b.arrivals) > 0 {
		for i := range b.freqs {
			b.freqs[i] = 1 / float64(len(b.freqs))
		}
	}
}

// raiseProduct raises the objective of [freqBlock.maximize] while keeping the
// frequencies a product over the bases of a codon.
//
// On the simplex -cost_i·π_i may be replaced by (top - cost_i)·π_i, and that is
// at least (top - cost_i)·old_i·ln π_i plus a constant, with equality at the old
// frequencies. This leaves a multinomial likelihood, which one round of
// iterative scaling (Darroch and Ratcliff 1972) raises.
func (b *freqBlock) raiseProduct(a *seq.Alphabet, rule FreqRule) {
	top, target := floats.Max(b.cost), b.cost // the costs are not needed again
	for i, f := range b.freqs {
		target[i] = b.arrivals[i] + (top-b.cost[i])*f
	}
	floats.Scale(1/floats.Sum(target), target)
	if rule == F1x4Freqs {
		b.scaleBases(a, target, 0, 3)
		return
	}
	for position := range 3 {
		b.scaleBases(a, target, position, position+1)
	}
}

// scaleBases moves the base composition of the positions from first up to end,
// pooled, toward that of target.
func (b *freqBlock) scaleBases(a *seq.Alphabet, target []float64, first, end int) {
	var want, have, factor [4]float64
	for i, f := range b.freqs {
		bases := a.Bases(seq.Symbol(i))
		for _, base := range bases[first:end] {
			want[base] += target[i]
			have[base] += f
		}
	}
	for base := range factor {
		factor[base] = math.Pow(max(want[base], minSubstFreq)/have[base], 1/float64(end-first))
	}
	for i := range b.freqs {
		bases := a.Bases(seq.Symbol(i))
		for _, base := range bases[first:end] {
			b.freqs[i] *= factor[base]
		}
	}
	floats.Scale(1/floats.Sum(b.freqs), b.freqs)
}
