package mcmc

import (
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A field moves the log sizes q of a Skyline or a Skygrid given the times. Both
// are random walks over cells, and the times enter only by each cell's number of
// coalescences y and its integral S of C(k,2), as Σ −y·q − S·exp(−q).
type field struct {
	rng   *source
	level LogNormal // the prior of the first size

	skyline *coalescent.Skyline // one of the two is nil
	grid    *coalescent.Skygrid
	tau     float64

	events, exposure []float64
	laplace          *laplace
	trial            []float64
}

// newField returns nil for any other prior.
func newField(rng *source, m model) *field {
	f := &field{rng: rng, level: m.sizePrior, laplace: newLaplace(m.numSizes)}
	f.skyline, _ = m.prior.(*coalescent.Skyline)
	f.grid, _ = m.prior.(*coalescent.Skygrid)
	if f.skyline == nil && f.grid == nil {
		return nil
	}
	f.events, f.exposure, f.trial = make([]float64, m.numSizes), make([]float64, m.numSizes), make([]float64, m.numSizes)
	return f
}

// step returns the log density of a step of the walk, with its slope and its
// negated curvature. The factor that depends on τ alone is left out.
func (f *field) step(by float64) (logDensity, slope, curvature float64) {
	if f.grid != nil {
		return -f.tau * by * by / 2, -f.tau * by, f.tau
	}
	ratio := math.Exp(by)
	return by - ratio, 1 - ratio, ratio
}

// expected returns the number of coalescences that a cell should have.
func (f *field) expected(cell int, q float64) float64 {
	if f.exposure[cell] <= 0 {
		return 0
	}
	return f.exposure[cell] * math.Exp(-q)
}

// part returns the terms of the log density that involve the cells from lo up to
// but not including hi.
func (f *field) part(q []float64, lo, hi int) (sum float64) {
	if lo == 0 {
		sum = f.level.logDensity(q[0])
	}
	for i := lo; i < hi; i++ {
		sum -= f.events[i]*q[i] + f.expected(i, q[i])
	}
	for i := max(lo, 1); i < min(hi+1, len(q)); i++ {
		logDensity, _, _ := f.step(q[i] - q[i-1])
		sum += logDensity
	}
	return sum
}

func (f *field) logDensity(q []float64) float64 { return f.part(q, 0, len(q)) }

func (f *field) derivatives(gradient, diagonal, off, q []float64) {
	for i := range q {
		diagonal[i] = f.expected(i, q[i])
		gradient[i] = diagonal[i] - f.events[i]
		if i > 0 {
			_, slope, curvature := f.step(q[i] - q[i-1])
			gradient[i-1], gradient[i] = gradient[i-1]-slope, gradient[i]+slope
			diagonal[i-1], diagonal[i], off[i] = diagonal[i-1]+curvature, diagonal[i]+curvature, -curvature
		}
	}
	gradient[0] -= f.level.precision() * (q[0] - math.Log(f.level.Median))
	diagonal[0] += f.level.precision()
}

// update moves the parameters x under the times of a timeline.
func (f *field) update(line *timeline, x []float64) {
	q := x[:len(f.events)]
	if f.grid != nil {
		line.tally(f.events, f.exposure)
		f.tau = f.grid.Tau(x)
	} else {
		for g := range q {
			lo, hi := f.skyline.Group(g)
			f.events[g], f.exposure[g] = float64(hi-lo), 0
			for _, s := range line.spans[lo:hi] {
				f.exposure[g] += s.pairs
			}
		}
	}
	f.jump(q, x[len(q):])
	f.shifts(q)
	if len(x) > len(q) {
		f.movePrecision(q, &x[len(q)])
	}
}

// maxLogSize keeps sizes within the range of package coalescent.
const maxLogSize = 500

func allowedLogs(q []float64) bool { return slices.Max(q) < maxLogSize && slices.Min(q) > -maxLogSize }

// precisionCost is that of a step in log τ, but for the terms in logDensity.
func (f *field) precisionCost(step float64) float64 {
	return f.grid.Rate*f.tau*math.Expm1(step) - (f.grid.Shape+float64(len(f.grid.Points))/2)*step
}

// jump proposes all sizes from the Laplace approximation. If there is a log τ, it
// takes a step first, and the two are accepted together (Knorr-Held and Rue 2002).
func (f *field) jump(q, logTau []float64) {
	l, tau := f.laplace, f.tau
	if !l.findMode(f, q) {
		return
	}
	cost, step := f.logDensity(q)-l.logDensity(q), 0.0
	if len(logTau) > 0 {
		step = 2.5 * f.rng.symmetric()
		cost += f.precisionCost(step)
		if f.tau = math.Exp(logTau[0] + step); !l.findMode(f, l.mode) {
			cost = math.Inf(1)
		}
	}
	proposal := l.draw(f.rng.rand())
	if !f.rng.accept(odds{1, cost + l.logDensity(proposal) - f.logDensity(proposal)}) || !allowedLogs(proposal) {
		f.tau = tau
		return
	}
	copy(q, proposal)
	for i := range logTau {
		logTau[i] += step
	}
}

// shifts adds a constant to each log size alone, and to runs of one random length.
// These reach the tails, and serve where the Laplace approximation is poor.
func (f *field) shifts(q []float64) {
	for _, width := range [2]int{1, 2 + f.rng.intN(len(q))} {
		for start := -f.rng.intN(width); start < len(q); start += width {
			f.shift(q, max(start, 0), min(start+width, len(q)))
		}
	}
}

func (f *field) shift(q []float64, lo, hi int) {
	information := 0.0
	for _, y := range f.events[lo:hi] {
		information += y
	}
	if lo > 0 || hi < len(q) {
		_, _, curvature := f.step(0)
		information += curvature
	}
	before, by := f.part(q, lo, hi), 3*f.rng.symmetric()/math.Sqrt(information)
	copy(f.trial[lo:hi], q[lo:hi])
	for i := lo; i < hi; i++ {
		q[i] += by
	}
	if !f.rng.accept(odds{1, before - f.part(q, lo, hi)}) || !allowedLogs(q[lo:hi]) {
		copy(q[lo:hi], f.trial[lo:hi])
	}
}

// movePrecision steps in log τ, and scales the walk so that its steps keep their
// size in standard deviations. It is scaled about its mean over the coalescences.
func (f *field) movePrecision(q []float64, logTau *float64) {
	var center, events float64
	for i, y := range f.events {
		center, events = center+y*q[i], events+y
	}
	center /= events
	step, tau := f.rng.symmetric(), f.tau
	cost := f.logDensity(q) + f.precisionCost(step) + float64(len(q)-1)*step/2 // the last is the Jacobian
	scale := math.Exp(-step / 2)
	for i := range q {
		f.trial[i] = center + scale*(q[i]-center)
	}
	f.tau = math.Exp(*logTau + step)
	if !f.rng.accept(odds{1, cost - f.logDensity(f.trial)}) || !allowedLogs(f.trial) {
		f.tau = tau
		return
	}
	copy(q, f.trial)
	*logTau += step
}
