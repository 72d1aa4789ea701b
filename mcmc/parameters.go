package mcmc

import "math"

func (d *dater) moveRate() {
	if d.knownRate > 0 {
		return
	}
	sites, length := float64(len(d.branch)), d.length(d.times)
	for range 3 {
		step := 3 * d.rng.symmetric() / math.Sqrt(sites+d.ratePrior.precision())
		to := d.rate * math.Exp(step)
		if d.rng.accept(odds{1, (to-d.rate)*length - sites*step + d.ratePrior.cost(math.Log(d.rate), step)}) {
			d.rate = to
		}
	}
}

// anyStep returns a step that suits, now and then, a direction with any amount of
// information from none to that of all the coalescences.
func (d *dater) anyStep() float64 {
	return 4 * d.rng.symmetric() * math.Pow(float64(d.tips), -d.rng.uniform()/2)
}

// moveParameters serves any prior: it steps along each axis, and along all at once.
func (d *dater) moveParameters() {
	for axis := -1; axis < len(d.x); axis++ {
		step := d.anyStep()
		for i, x := range d.x {
			if d.otherX[i] = x; axis < 0 || axis == i {
				d.otherX[i] += step
			}
		}
		if d.buildOther(d.times) && d.rng.accept(odds{1, d.otherLine.energy().total() - d.line.energy().total() + d.priorCost()}) {
			d.adoptOther()
		}
	}
}

// moveGrowth steps in the rate of exponential growth, with the size that keeps the
// expected number of coalescences, nearly. The two are too closely tied for
// moveParameters.
func (d *dater) moveGrowth() {
	intervals, x, other := float64(len(d.times)), d.x, d.otherX
	growth := d.line.epochs[0].Growth + 4*d.anyStep()/d.times[len(d.times)-1]
	other[0], other[1] = x[0], math.Asinh(growth*math.Exp(x[0]))
	if !d.buildOther(d.times) {
		return
	}
	before, after := d.line.energy(), d.otherLine.energy()
	shift := math.Log(after.exposure/before.exposure) + 1.5*d.rng.symmetric()/math.Sqrt(intervals)
	other[0], other[1] = x[0]+shift, math.Asinh(growth*math.Exp(x[0]+shift))
	jacobian := math.Exp(shift) * math.Cosh(x[1]) / math.Cosh(other[1])
	if d.rng.accept(odds{jacobian, after.shifted(shift, intervals).total() - before.total() + d.priorCost()}) && d.buildOther(d.times) {
		d.adoptOther()
	}
}

// buildOther measures the times under otherX, and reports whether that is a history.
func (d *dater) buildOther(times []float64) bool {
	if d.otherLine.load(d.prior, d.otherX) != nil {
		return false
	}
	d.otherLine.build(times)
	return true
}

// priorCost is that of going from x to otherX.
func (d *dater) priorCost() float64 {
	if d.fixed {
		return 0
	}
	return d.prior.LogPrior(d.x) - d.prior.LogPrior(d.otherX) + d.sizePrior.cost(d.x[0], d.otherX[0]-d.x[0])
}

func (d *dater) adoptOther() {
	d.x, d.otherX, d.line, d.otherLine = d.otherX, d.x, d.otherLine, d.line
}
