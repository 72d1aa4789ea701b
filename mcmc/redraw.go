package mcmc

import (
	"math"
	"math/bits"
)

// redraw proposes new lengths for runs of intervals in which no tip arrives, given
// the number of mutations in each. If the size changes only at coalescences, the
// run that ends at the root is an exact draw, as it is for tips of one age.
func (d *dater) redraw(mutations []int32) {
	spans, intervals := d.line.spans, len(d.times)
	width, cut := intervals, intervals
	if epochs := d.line.epochs; len(epochs) > 1 || epochs[0].Growth != 0 {
		// The proposal takes the sizes to move with the intervals, which only short runs forgive.
		width = 4 << d.rng.intN(bits.Len(uint(intervals)))
		cut = 1 + d.rng.intN(width)
	}
	for lo, j := 0, 0; j < intervals; j++ {
		hi := j + 1
		if spans[j].start.arrived != spans[j+1].start.arrived {
			hi = j
		} else if hi < intervals && hi%width != cut%width {
			continue
		}
		if hi-lo > 1 || hi == intervals {
			d.redrawRun(mutations, lo, hi)
		}
		lo = j + 1
	}
}

// eventRate is λ in interval j, with the size that it has at the start.
func (d *dater) eventRate(j int, start *point) float64 {
	k := float64(int(start.arrived) - j)
	return k * (d.rate + 0.5*(k-1)*d.line.weights[j]*start.hazard)
}

// redrawRun draws each length from Gamma(mutations + 1, λ) and, unless the run
// ends at the root, scales them to the total that they had.
func (d *dater) redrawRun(mutations []int32, lo, hi int) {
	spans, trial, times := d.line.spans, d.line.trial, d.otherTimes
	rng := d.rng.rand()
	var total, waited float64
	for j := lo; j < hi; j++ {
		wait := 0.0
		for range mutations[j] + 1 {
			wait += rng.ExpFloat64()
		}
		total += wait / d.eventRate(j, &spans[j].start)
		times[j], waited = total, waited+wait
	}
	start, end, scale := spans[lo].start.time, maxTime, 1.0
	open := hi == len(times)
	if !open {
		end = d.times[hi-1]
		scale = (end - start) / total
	}
	for j := lo; j < hi; j++ {
		times[j] = min(start+scale*times[j], end)
	}
	if !open {
		times[hi-1] = end
	}
	if !(total < maxTime && times[lo] > start) {
		return
	}
	d.retime(lo, hi, func() odds {
		o, back, events := odds{factor: 1}, 0.0, int32(0)
		for j := lo; j < hi; j++ {
			rate := d.eventRate(j, &trial[j].start)
			o = o.times(rate/d.eventRate(j, &spans[j].start), mutations[j]+1)
			back += rate * (spans[j+1].start.time - spans[j].start.time)
			events += mutations[j] + 1
		}
		if open {
			o.cost += back - waited
		} else {
			o.cost += float64(events) * math.Log(back/(scale*waited))
		}
		return o
	})
}
