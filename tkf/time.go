package tkf

import (
	"fmt"
	"math"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"github.com/ramus-phylo/ramus/ctmc"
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

// timeObjective is Q(t), the log-likelihood that is expected under a pair's
// counts, as a function of the pair's time. Every model's is a sum of two kinds
// of terms. At the time that the counts came from, the first derivative of Q is
// that of the pair's log-likelihood.
type timeObjective struct {
	indels      []indelTerm
	matches     []matchTerm
	p, dp1, dp2 []float64 // P(t) and its derivatives
}

type indelTerm struct {
	rates  Rates
	counts *Transitions
}

type matchTerm struct {
	subst  *ctmc.Model
	counts []float64
}

func (q *timeObjective) reset() { q.indels, q.matches = q.indels[:0], q.matches[:0] }

func (q *timeObjective) addIndels(r Rates, counts *Transitions) {
	q.indels = append(q.indels, indelTerm{r, counts})
}

func (q *timeObjective) addMatches(subst *ctmc.Model, counts []float64) {
	q.matches = append(q.matches, matchTerm{subst, counts})
}

// slope returns the slope of Q at t.
func (q *timeObjective) slope(t float64) (slope, error) {
	var indel, subst slope
	for _, term := range q.indels {
		branch, err := term.rates.At(t)
		if err != nil {
			return slope{}, err
		}
		d := branch.logSlopes()
		for from := Start; from < End; from++ {
			for to := Match; to <= End; to++ {
				indel.first += term.counts[from][to] * d[from][to].first
				indel.second += term.counts[from][to] * d[from][to].second
			}
		}
	}
	for _, term := range q.matches {
		size := len(term.counts)
		if states := term.subst.Size(); size != states*states {
			return slope{}, fmt.Errorf("tkf: %d match counts do not fit a model of %d states", size, states)
		}
		q.p, q.dp1, q.dp2 = reuse.Sized(q.p, size), reuse.Sized(q.dp1, size), reuse.Sized(q.dp2, size)
		term.subst.Derivatives(q.p, q.dp1, q.dp2, t)
		for k, n := range term.counts {
			if p := q.p[k]; n > 0 && p > 0 {
				inverse := 1 / p
				first := q.dp1[k] * inverse
				subst.first += n * first
				subst.second += n * (q.dp2[k]*inverse - first*first)
			}
		}
	}
	return indel.plus(slope{t * subst.first, t * t * subst.second}), nil
}

// value returns Q(t), up to a constant, for a time that slope accepts.
func (q *timeObjective) value(t float64) (sum float64) {
	for _, term := range q.indels {
		branch, _ := term.rates.At(t)
		hmm := branch.pairHMM()
		sum += term.counts.LogProb(&hmm)
	}
	for _, term := range q.matches {
		size, n := term.subst.Size(), term.counts
		q.p = term.subst.Transition(reuse.Sized(q.p, size*size), t)
		for x := range size {
			// By reversibility P(x,y) and P(y,x) differ by a constant factor.
			sum += timesLog(n[x*size+x], q.p[x*size+x])
			for y := range x {
				sum += timesLog(n[x*size+y]+n[y*size+x], q.p[x*size+y])
			}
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
	return a.objective(counts).climb(t)
}

// objective returns the expected log-likelihood of counts as a function of time.
func (a *Aligner) objective(counts *Counts) *timeObjective {
	a.time.reset()
	a.time.addIndels(a.model.rates, &counts.Transitions)
	a.time.addMatches(a.model.subst, counts.Matches)
	return &a.time
}

// climb returns the time that maximizes Q, searching from t.
func (q *timeObjective) climb(t float64) (float64, error) {
	// Over so short a step Q is as good as quadratic, and needs no check.
	const short = 0.05
	t = boundTime(t)
	for range 40 {
		s, err := q.slope(t)
		if err != nil {
			return 0, err
		}
		step := s.newtonStep()
		if math.Abs(step) > short {
			here := q.value(t)
			for math.Abs(step) > short && q.value(boundTime(t*math.Exp(step))) < here {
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
	return fitTime(p, a.expectTime)
}

// StepTime returns the time after one EM step from p.Time, which takes a single
// Forward-Backward pass. It is the fit of Holmes and Large, B.5.1.
func (a *Aligner) StepTime(p Pair) (float64, error) { return stepTime(p, a.expectTime) }

func (a *Aligner) expectTime(p Pair) (*timeObjective, float64, error) {
	logJoint, err := a.Expect(p, &a.counts)
	return a.objective(&a.counts), logJoint, err
}

func stepTime(p Pair, expect func(Pair) (*timeObjective, float64, error)) (float64, error) {
	q, _, err := expect(p)
	if err != nil {
		return 0, err
	}
	return q.climb(p.Time)
}

// fitTime is FitTime for any model, given its E-step.
func fitTime(p Pair, expect func(Pair) (*timeObjective, float64, error)) (t, logJoint float64, err error) {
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
		q, logJoint, err := expect(p)
		if err != nil {
			return 0, 0, err
		}
		s, err := q.slope(p.Time)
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
			next, err := q.climb(p.Time)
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
