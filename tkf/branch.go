package tkf

import (
	"fmt"
	"math"
)

// Branch is the insertion and deletion process over one length of time.
// Make one with [Rates.At].
type Branch struct {
	rates Rates
	time  float64
	link  Link

	// a = λt, s = μt, u = s − a and h = a·φ(u). The formulas built on these,
	// φ and ψ have no special case at t = 0 or λ = μ.
	a, s, u, h, psi, phiU, phiS float64
}

// Link holds the probabilities of what befalls one link on a branch. The
// complements are computed apart, so all six have full relative precision.
type Link struct {
	Alpha, NotAlpha float64 // the link survives: e^(−μt)
	Beta, NotBeta   float64 // one more inserted link follows
	Gamma, NotGamma float64 // a link that died leaves a descendant
}

// At returns the process over time t ≥ 0. Besides valid rates it accepts those
// that are meaningful given the ancestor: λ = μ, and λ > μ if r is 0.
func (r Rates) At(t float64) (Branch, error) {
	if err := r.validateRanges(); err != nil {
		return Branch{}, err
	}
	switch {
	case r.Lambda > r.Mu && r.R > 0:
		return Branch{}, r.Validate()
	case !(t >= 0) || math.IsInf(t, 0):
		return Branch{}, fmt.Errorf("tkf: time %g must be finite and not negative", t)
	case (r.Lambda-r.Mu)*t > 300 || r.Mu*t > 1e100:
		return Branch{}, fmt.Errorf("tkf: time %g is too long for lambda %g and mu %g", t, r.Lambda, r.Mu)
	}
	b := Branch{rates: r, time: t, a: r.Lambda * t, s: r.Mu * t, u: (r.Mu - r.Lambda) * t}
	b.phiU, b.phiS, b.psi = phi(b.u), phi(b.s), psi(b.a, b.s, b.u)
	b.h = b.a * b.phiU
	b.link = Link{
		Alpha: math.Exp(-b.s), NotAlpha: b.s * b.phiS,
		Beta: b.h / (1 + b.h), NotBeta: 1 / (1 + b.h),
		Gamma: b.a * b.psi * math.Exp(-b.u) / ((1 + b.h) * b.phiS), NotGamma: b.phiU / ((1 + b.h) * b.phiS),
	}
	return b, nil
}

// Link returns the link probabilities α, β and γ.
func (b *Branch) Link() Link { return b.link }

// phi returns (1 − e⁻ᶻ)/z.
func phi(z float64) float64 {
	if z == 0 {
		return 1
	}
	return -math.Expm1(-z) / z
}

// psi returns the second divided difference of e⁻ᶻ at 0, a and s; u is s − a.
func psi(a, s, u float64) float64 {
	lo, hi := min(a, s), max(a, s)
	if hi >= 1 {
		return (phi(lo) - math.Exp(-lo)*phi(math.Abs(u))) / hi
	}
	// The closed form cancels here, so sum the alternating series.
	sum, power, symmetric, coefficient := 0.5, 1.0, 1.0, 0.5
	for k := 1; k < 20; k++ {
		power *= a
		symmetric = s*symmetric + power
		coefficient /= -float64(k + 2)
		term := coefficient * symmetric
		if sum+term == sum {
			break
		}
		sum += term
	}
	return sum
}

// onward returns the chances that an inserted link does and does not come next
// after a link whose last residue was in the given state.
func (b *Branch) onward(from State) (insert, notInsert float64) {
	if from == Delete {
		return b.link.Gamma, b.link.NotGamma
	}
	return b.link.Beta, b.link.NotBeta
}

// PairHMM returns the transition probabilities of the machine that generates
// an ancestor and its descendant together. It is an error unless λ < μ.
func (b *Branch) PairHMM() (Transitions, error) {
	if err := b.rates.Validate(); err != nil {
		return Transitions{}, err
	}
	return b.pairHMM(), nil
}

func (b *Branch) pairHMM() Transitions {
	a := b.linkHMM()
	for from := Match; from <= Delete; from++ {
		for to := Match; to <= End; to++ {
			a[from][to] *= 1 - b.rates.R
		}
		a[from][from] += b.rates.R
	}
	return a
}

// linkHMM is the pair HMM over whole links.
func (b *Branch) linkHMM() (a Transitions) {
	kappa, notKappa := b.rates.kappa()
	for from := Start; from <= Delete; from++ {
		insert, next := b.onward(from)
		a[from] = [5]float64{
			Match: next * kappa * b.link.Alpha, Insert: insert,
			Delete: next * kappa * b.link.NotAlpha, End: next * notKappa,
		}
	}
	return a
}

// newLinkShare returns the fractions of a state's self-loop that begin a new
// link and that extend a fragment, given the link-level self-loop.
func (b *Branch) newLinkShare(loop float64) (newLink, extension float64) {
	r := b.rates.R
	if r == 0 {
		return 1, 0
	}
	total := r + (1-r)*loop
	return (1 - r) * loop / total, r / total
}

// WFST holds the weights of the transducer that gives the probability of a
// descendant given its ancestor. Rows and columns are in the order start,
// match, insert before any residue of the ancestor was read, insert after
// that, delete, end. Rows do not sum to 1, but the paths that read any one
// ancestor do.
type WFST [6][6]float64

// WFST returns the conditional transducer. A match emits P(a,b), an insertion
// π(b) and a deletion 1.
func (b *Branch) WFST() WFST {
	l, r := b.link, b.rates.R
	kappa, _ := b.rates.kappa()
	// Given that the ancestor goes on, its fragment either ends or does not.
	goOn := r + (1-r)*kappa
	ends, stays := (1-r)*kappa/goOn, r/goOn
	match, del := l.NotBeta*l.Alpha, l.NotBeta*l.NotAlpha
	extend := r + (1-r)*l.Beta
	return WFST{
		{0, match, l.Beta, 0, del, l.NotBeta},
		{0, stays + ends*match, 0, (1 - r) * l.Beta, ends * del, l.NotBeta},
		{0, (1 - r) * match, extend, 0, (1 - r) * del, (1 - r) * l.NotBeta},
		{0, ends * match, 0, extend, ends * del, l.NotBeta},
		{0, ends * l.NotGamma * l.Alpha, 0, (1 - r) * l.Gamma, stays + ends*l.NotGamma*l.NotAlpha, l.NotGamma},
	}
}
