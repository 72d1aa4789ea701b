package tkf

import "math"

// Stats are the expected sufficient statistics of the insertion and deletion
// process. The letters are those of Holmes and Large.
type Stats struct {
	Births   float64 // B: links inserted, those that died again included
	Deaths   float64 // D: links deleted, likewise
	LinkTime float64 // S: time lived by mortal links
	Time     float64 // T: time lived by immortal links

	Links     float64 // L: links of the ancestors
	Sequences float64 // M: ancestors

	Extensions float64 // F: residues that continue a fragment
	Fragments  float64 // E: fragments
}

// AddScaled adds weight times other to s.
func (s *Stats) AddScaled(weight float64, other Stats) {
	s.Births += weight * other.Births
	s.Deaths += weight * other.Deaths
	s.LinkTime += weight * other.LinkTime
	s.Time += weight * other.Time
	s.Links += weight * other.Links
	s.Sequences += weight * other.Sequences
	s.Extensions += weight * other.Extensions
	s.Fragments += weight * other.Fragments
}

// Stats returns the statistics expected on the branch, given counts of the
// pair HMM's transitions. They are linear in the counts.
//
// Every term is positive. The published route, a difference of scores divided
// by λ−μ, loses its digits on short branches and when λ is near μ.
func (b *Branch) Stats(counts *Transitions) Stats {
	var st Stats
	n, links := *counts, b.linkHMM()
	for s := Match; s <= Delete; s++ {
		newLink, extension := b.newLinkShare(links[s][s])
		st.Extensions += extension * n[s][s]
		n[s][s] *= newLink
		st.Fragments += n.outOf(s)
	}
	starts, survivors := n.outOf(Start), n.into(Match)
	st.Links, st.Sequences, st.Time = survivors+n.into(Delete), n.into(End), b.time*starts

	orphans := n[Delete][Insert] // links inserted in place of a dead one
	inserted := n[Start][Insert] + n[Match][Insert] + n[Insert][Insert]
	deleted := n[Delete][Match] + n[Delete][Delete] + n[Delete][End]
	through := starts + survivors + 2*orphans

	mean, product, y := (b.a+b.s)/2, b.a*b.s, b.u*b.u/4
	l := cothRemainder(y)
	z := mean + 1 + y*l
	d := (1 - (1+y*l)*l) / 2
	p := (1 + mean*l) / (2 * z)
	omega := math.Exp(-b.a) * (1 + b.h) / b.psi

	// Links that were born and died unseen.
	transient := product*(p*through+d*(inserted+deleted)/z) + omega*p*orphans
	st.Births, st.Deaths = inserted+transient, deleted+transient
	st.LinkTime = b.time * (survivors + orphans +
		(product*l*through+(1+2*mean*d)*(inserted+deleted)+omega*l*orphans)/(2*z))
	return st
}

// cothRemainder returns (w·coth w − 1)/w² for y = w².
func cothRemainder(y float64) float64 {
	if y >= 1 {
		w := math.Sqrt(y)
		return (w/math.Tanh(w) - 1) / y
	}
	fraction := 21.0
	for k := 19.0; k >= 3; k -= 2 {
		fraction = k + y/fraction
	}
	return 1 / fraction
}

// Gradient returns the derivatives of the joint log-likelihood in λ, μ and r,
// given the statistics expected under the same valid rates. At r = 0 the
// statistics say nothing of r, and that derivative is given as 0.
func (r Rates) Gradient(s Stats) (dLambda, dMu, dR float64) {
	ends := s.Sequences / (r.Mu - r.Lambda)
	dLambda = (s.Births+s.Links)/r.Lambda - ends - s.LinkTime - s.Time
	dMu = (s.Deaths-s.Links-s.Sequences)/r.Mu + ends - s.LinkTime
	if r.R > 0 {
		dR = s.Extensions/r.R - s.Fragments/(1-r.R)
	}
	return dLambda, dMu, dR
}
