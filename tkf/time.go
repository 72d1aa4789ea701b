package tkf

import (
	"fmt"
	"math"
)

// A fitted time lies between these bounds. Identical sequences end on the
// lower one, and unrelated ones may end on the upper.
const (
	MinTime = 1e-6
	MaxTime = 100
)

// slope holds t·d/dt and t²·d²/dt² of a function of time.
type slope struct{ first, second float64 }

func (s slope) plus(o slope) slope  { return slope{s.first + o.first, s.second + o.second} }
func (s slope) minus(o slope) slope { return slope{s.first - o.first, s.second - o.second} }

// logSlopes returns the slope of the logarithm of each entry of the pair HMM.
func (b *Branch) logSlopes() (d [5][5]slope) {
	decay := math.Exp(-b.u)
	v1, v2 := b.a*decay/(1+b.h), decay/b.phiU
	v3, v4 := b.link.Alpha/b.phiS, math.Exp(-b.a)*b.phiU/b.psi
	s1, s2 := slope{v1, -v1 * (b.u + v1)}, slope{v2, -v2 * (b.u + v2)}
	s4 := slope{v4, v4 * (v2 - b.a - v4)}

	alpha, notAlpha := slope{first: -b.s}, slope{v3, -v3 * (b.s + v3)}
	beta, notBeta := s2.minus(s1), slope{}.minus(s1)
	gamma, notGamma := s4.minus(s1).minus(notAlpha).minus(slope{first: b.u}), beta.minus(notAlpha)

	links := b.linkHMM()
	for from := Start; from <= Delete; from++ {
		insert, next := beta, notBeta
		if from == Delete {
			insert, next = gamma, notGamma
		}
		d[from] = [5]slope{Match: next.plus(alpha), Insert: insert, Delete: next.plus(notAlpha), End: next}
		if from != Start {
			share, rest := b.newLinkShare(links[from][from])
			loop := d[from][from]
			d[from][from] = slope{share * loop.first, share * (loop.second + rest*loop.first*loop.first)}
		}
	}
	return d
}

// expectedSlope returns the slope of Q(t), the log-likelihood that is expected
// under counts. At the time that the counts came from, its first derivative is
// that of the pair's log-likelihood.
func (a *Aligner) expectedSlope(c *Counts, t float64) (slope, error) {
	branch, err := a.model.rates.At(t)
	if err != nil {
		return slope{}, err
	}
	var indel, subst slope
	d := branch.logSlopes()
	for from := Start; from < End; from++ {
		for to := Match; to <= End; to++ {
			indel.first += c.Transitions[from][to] * d[from][to].first
			indel.second += c.Transitions[from][to] * d[from][to].second
		}
	}
	size := len(c.Matches)
	a.p, a.dp1, a.dp2 = resize(a.p, size), resize(a.dp1, size), resize(a.dp2, size)
	a.model.subst.Derivatives(a.p, a.dp1, a.dp2, t)
	for k, n := range c.Matches {
		if p := a.p[k]; n > 0 && p > 0 {
			inverse := 1 / p
			first := a.dp1[k] * inverse
			subst.first += n * first
			subst.second += n * (a.dp2[k]*inverse - first*first)
		}
	}
	return indel.plus(slope{t * subst.first, t * t * subst.second}), nil
}

// expectedLog returns Q(t), up to a constant, for a time that At accepts.
func (a *Aligner) expectedLog(c *Counts, t float64) float64 {
	branch, _ := a.model.rates.At(t)
	hmm := branch.pairHMM()
	sum := c.Transitions.LogProb(&hmm)
	size := len(a.model.freqs)
	a.p = a.model.subst.Transition(resize(a.p, size*size), t)
	for x := range size {
		// By reversibility P(x,y) and P(y,x) differ by a constant factor.
		sum += timesLog(c.Matches[x*size+x], a.p[x*size+x])
		for y := range x {
			sum += timesLog(c.Matches[x*size+y]+c.Matches[y*size+x], a.p[x*size+y])
		}
	}
	return sum
}

// newtonStep returns the step in log t, at most 1 long, that s suggests.
func (s slope) newtonStep() float64 {
	if curvature := s.first + s.second; curvature < 0 {
		return max(-1, min(-s.first/curvature, 1))
	}
	if s.first == 0 {
		return 0
	}
	return math.Copysign(1, s.first)
}

func boundTime(t float64) float64 { return max(MinTime, min(t, MaxTime)) }

// ImproveTime returns the time that best explains a pair's counts, searching
// from t by Newton's method. This is one EM step in time: it needs no dynamic
// programming, and never lowers the pair's likelihood if t is within bounds.
func (a *Aligner) ImproveTime(counts *Counts, t float64) (float64, error) {
	if size := len(a.model.freqs); len(counts.Matches) != size*size {
		return 0, fmt.Errorf("tkf: %d match counts do not fit a model of %d states", len(counts.Matches), size)
	}
	// Over so short a step Q is as good as quadratic, and needs no check.
	const short = 0.05
	t = boundTime(t)
	for range 40 {
		s, err := a.expectedSlope(counts, t)
		if err != nil {
			return 0, err
		}
		step := s.newtonStep()
		if math.Abs(step) > short {
			here := a.expectedLog(counts, t)
			for math.Abs(step) > short && a.expectedLog(counts, boundTime(t*math.Exp(step))) < here {
				step /= 2
			}
		}
		next := boundTime(t * math.Exp(step))
		if math.Abs(step) <= short || next == t {
			return next, nil
		}
		t = next
	}
	return t, nil
}

// FitTime returns the maximum-likelihood time of a pair, between [MinTime] and
// [MaxTime], and log P(X, Y) at that time. It climbs from p.Time, or from 1 if
// that is 0, and takes about seven Forward-Backward passes.
func (a *Aligner) FitTime(p Pair) (t, logJoint float64, err error) {
	if p.Time == 0 {
		p.Time = 1
	} else if p.Time > 0 {
		p.Time = boundTime(p.Time)
	}
	// Secant steps in log t toward a zero of the gradient, which is known to
	// lie between lo and hi once both are finite.
	lo, hi := math.Inf(-1), math.Inf(1)
	var lastX, lastGradient float64
	for pass := 0; ; pass++ {
		if logJoint, err = a.Expect(p, &a.counts); err != nil {
			return 0, 0, err
		}
		s, err := a.expectedSlope(&a.counts, p.Time)
		if err != nil {
			return 0, 0, err
		}
		x, gradient := math.Log(p.Time), s.first
		if gradient > 0 {
			lo = x
		} else {
			hi = x
		}
		step := -gradient * (x - lastX) / (gradient - lastGradient)
		switch {
		case pass == 0:
			next, err := a.ImproveTime(&a.counts, p.Time)
			if err != nil {
				return 0, 0, err
			}
			step = math.Log(next) - x
		case !(step*gradient >= 0): // no maximum in sight
			step = 2 * math.Copysign(x-lastX, gradient)
		case math.Abs(step) > 1:
			step = math.Copysign(1, step)
		}
		if math.Abs(step) > 1e-11 && (x+step <= lo || x+step >= hi) {
			step = (lo+hi)/2 - x
		}
		next := boundTime(p.Time * math.Exp(step))
		if !(math.Abs(step) > 1e-11) || next == p.Time || pass == 100 {
			return p.Time, logJoint, nil
		}
		p.Time, lastX, lastGradient = next, x, gradient
	}
}
