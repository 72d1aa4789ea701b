package tkf

import (
	"fmt"

	"github.com/ramus-phylo/ramus/internal/sparsehmm"
)

// An emitting state of MixDom's pair HMM is a kind, a domain type and a fragment
// type. The kind says what befell the domain, and what befell the fragment.
var kinds = [...]struct{ domain, fragment State }{
	{Match, Match}, {Match, Insert}, {Match, Delete}, {Insert, Insert}, {Delete, Delete},
}

// What each kind emits in a pair, and in a single sequence.
var (
	pairKinds    = [len(kinds)]sparsehmm.Kind{sparsehmm.Match, sparsehmm.Insert, sparsehmm.Delete, sparsehmm.Insert, sparsehmm.Delete}
	singletKinds = [len(kinds)]sparsehmm.Kind{sparsehmm.Delete, sparsehmm.Insert, sparsehmm.Insert, sparsehmm.Insert, sparsehmm.Insert}
)

// minEvents is the least time, and the least λt, that can be told from 0. Below
// it the products in one cell of the matrix could underflow.
const minEvents = 1e-60

// A network is MixDom's pair HMM for one time, with empty domains summed out.
// It is kept in factors, so that a transition is a route through silent nodes:
//
//	state → fragment ends → domain ends → domain begins → fragment begins → state
//
// with shortcuts for going on in the same domain or the same fragment. That
// takes about 5NΦ(Φ+2) + 21N edges in place of (5NΦ)² transitions.
type network struct {
	model   *MixDom
	top     Transitions   // of whole domains
	inside  []Transitions // of the fragments in a surviving domain of each type
	empty   [5]float64    // the chance that a domain is empty, by its fate
	hops    Transitions   // top, past any number of empty domains
	hopUses Transitions

	edges []sparsehmm.Edge
	uses  []*float64 // the count that each edge adds to
}

// The nodes, in the order that package sparsehmm asks for.

func (n *network) state(kind, d, f int) int     { return kind*n.model.types + d*n.model.fragments + f }
func (n *network) start() int                   { return len(kinds) * n.model.types }
func (n *network) fragmentEnds(kind, d int) int { return n.start() + 1 + d*len(kinds) + kind }

func (n *network) domainEnds(fate State) int {
	if fate == Start {
		return n.start()
	}
	return n.fragmentEnds(0, len(n.inside)) + int(fate-Match)
}

func (n *network) domainBegins(fate State) int {
	if fate == End {
		return n.fragmentBegins(0, len(n.inside))
	}
	return n.domainEnds(Delete) + 1 + int(fate-Match)
}

func (n *network) fragmentBegins(kind, d int) int {
	return n.domainBegins(Delete) + 1 + d*len(kinds) + kind
}

// setTime computes the factors of m for time t.
func (n *network) setTime(m *MixDom, t float64) error {
	top, err := m.params.Rates().At(t)
	if err != nil {
		return err
	}
	if t > 0 && t*min(1, m.params.Lambda) < minEvents {
		return fmt.Errorf("tkf: time %g is too short for MixDom with lambda %g, unless it is 0", t, m.params.Lambda)
	}
	n.model, n.top, n.inside, n.empty = m, top.linkHMM(), n.inside[:0], [5]float64{}
	var filled [5]float64
	for _, d := range m.params.Domains {
		branch, err := d.Rates().At(t)
		if err != nil {
			return err
		}
		inside := branch.linkHMM()
		n.inside = append(n.inside, inside)
		kappa, notKappa := d.Rates().kappa()
		n.empty[Match] += d.Weight * inside[Start][End]
		filled[Match] += d.Weight * (inside[Start][Match] + inside[Start][Insert] + inside[Start][Delete])
		n.empty[Insert] += d.Weight * notKappa
		filled[Insert] += d.Weight * kappa
	}
	n.empty[Delete], filled[Delete] = n.empty[Insert], filled[Insert]

	// Sum out the empty domains one fate at a time. The chance of leaving a loop
	// is added up from its parts, as subtracting from 1 could lose every digit.
	n.hops = n.top
	for fate := Match; fate <= Delete; fate++ {
		row, leaves := n.hops[fate], 0.0
		for to := Match; to <= End; to++ {
			if to <= fate {
				leaves += row[to] * filled[to]
			} else {
				leaves += row[to]
			}
		}
		for from := Start; from <= Delete; from++ {
			through := n.hops[from][fate] * n.empty[fate] / leaves
			for to := Match; to <= End; to++ {
				n.hops[from][to] += through * row[to]
			}
		}
	}
	return nil
}

// enter returns the weight of choosing domain type d and beginning it with a
// fragment of the given kind.
func (n *network) enter(kind, d int) float64 {
	return n.model.params.Domains[d].Weight * n.within(d, kinds[kind].domain, Start, kinds[kind].fragment)
}

// within returns the weight of a step between the fragments of a domain. One
// that was inserted or deleted is just a draw from its equilibrium.
func (n *network) within(d int, fate, from, to State) float64 {
	if fate == Match {
		return n.inside[d][from][to]
	}
	kappa, notKappa := n.model.params.Domains[d].Rates().kappa()
	if to == End {
		return notKappa
	}
	return kappa
}

// transition returns the sum of the three routes from one state to another.
func (n *network) transition(kind, d, f, toKind, toD, toF int) float64 {
	from, to, fragment := kinds[kind], kinds[toKind], &n.model.params.Domains[d].Fragments[f]
	onward := n.within(d, from.domain, from.fragment, End) * n.hops[from.domain][to.domain] * n.enter(toKind, toD)
	if d == toD && from.domain == to.domain {
		onward += n.within(d, from.domain, from.fragment, to.fragment)
	}
	sum := fragment.End() * onward * n.model.params.Domains[toD].Fragments[toF].Weight
	if d == toD && kind == toKind {
		sum += fragment.Next[toF]
	}
	return sum
}

func (n *network) connect(from, to int, weight float64, uses *float64) {
	n.edges, n.uses = append(n.edges, sparsehmm.Edge{From: from, To: to, Weight: weight}), append(n.uses, uses)
}

// build lists the edges, each with the entry of c that counts it.
func (n *network) build(c *MixDomCounts) {
	n.edges, n.uses, n.hopUses = n.edges[:0], n.uses[:0], Transitions{}
	for from := Start; from <= Delete; from++ {
		for to := Match; to <= End; to++ {
			n.connect(n.domainEnds(from), n.domainBegins(to), n.hops[from][to], &n.hopUses[from][to])
		}
	}
	for d, domain := range n.model.params.Domains {
		counts := &c.Domains[d]
		for k, kind := range kinds {
			begins, ends := n.fragmentBegins(k, d), n.fragmentEnds(k, d)
			n.connect(n.domainBegins(kind.domain), begins, n.enter(k, d), counts.step(kind.domain, Start, kind.fragment))
			n.connect(ends, n.domainEnds(kind.domain), n.within(d, kind.domain, kind.fragment, End), counts.step(kind.domain, kind.fragment, End))
			for next, to := range kinds {
				if to.domain == kind.domain {
					n.connect(ends, n.fragmentBegins(next, d), n.within(d, kind.domain, kind.fragment, to.fragment),
						counts.step(kind.domain, kind.fragment, to.fragment))
				}
			}
			for f, fragment := range domain.Fragments {
				n.connect(begins, n.state(k, d, f), fragment.Weight, &counts.Fragments[f].First)
				n.connect(n.state(k, d, f), ends, fragment.End(), &counts.Fragments[f].Last)
				for g, next := range fragment.Next {
					n.connect(n.state(k, d, f), n.state(k, d, g), next, &counts.Fragments[f].Next[g])
				}
			}
		}
	}
}

// addSummedRoutes joins the states of each domain type directly, by the sum of
// their routes. The best path through the network is then the best series of
// states, not the best with all its hidden boundaries.
func (n *network) addSummedRoutes() {
	fragments := n.model.fragments
	for d := range n.inside {
		for from := range len(kinds) * fragments {
			for to := range len(kinds) * fragments {
				kind, f, toKind, toF := from/fragments, from%fragments, to/fragments, to%fragments
				n.connect(n.state(kind, d, f), n.state(toKind, d, toF), n.transition(kind, d, f, toKind, d, toF), nil)
			}
		}
	}
}

// count adds the uses of the edges to the counts that build was given, and puts
// the empty domains back. With G the hops, Z the diagonal of the chances to be
// empty and H the derivatives of the log-likelihood in G, the top level's counts
// are top ∘ (1+GZ)ᵀ·H·(1+ZG)ᵀ, and the derivatives in Z are the diagonal of Gᵀ·H·Gᵀ.
func (n *network) count(c *MixDomCounts, uses []float64) {
	for k, u := range uses {
		*n.uses[k] += u
	}
	// after[u][v] is the weight of reaching the end of a v domain from that of a
	// u domain by empty ones alone, and before[u][v] the same for beginnings.
	var after, before Transitions
	for u := range n.hops {
		for v, hop := range n.hops[u] {
			after[u][v], before[u][v] = hop*n.empty[v], n.empty[u]*hop
		}
		after[u][u]++
		before[u][u]++
	}
	var perEmpty [5]float64
	for u := Start; u <= Delete; u++ {
		for v := Match; v <= End; v++ {
			if n.hopUses[u][v] == 0 {
				continue
			}
			h := n.hopUses[u][v] / n.hops[u][v]
			for from := Start; from <= Delete; from++ {
				perEmpty[from] += n.hops[u][from] * h * n.hops[from][v]
				for to := Match; to <= End; to++ {
					c.Top[from][to] += after[u][from] * n.top[from][to] * before[to][v] * h
				}
			}
		}
	}
	for d, domain := range n.model.params.Domains {
		for fate := Match; fate <= Delete; fate++ {
			*c.Domains[d].step(fate, Start, End) += perEmpty[fate] * domain.Weight * n.within(d, fate, Start, End)
		}
	}
}

// PairHMM returns the transition probabilities, [from][to], of the machine that
// generates an ancestor and its descendant after time t, with empty domains
// summed out. The aligner never forms this matrix, whose side is 5NΦ + 2 for N
// domain types and Φ fragment types.
//
// The start is first and the end last. The states between go by domain type,
// then kind, then fragment type. The five kinds are a match, insertion and
// deletion in a surviving domain, an inserted domain and a deleted domain.
func (m *MixDom) PairHMM(t float64) ([][]float64, error) {
	var n network
	if err := n.setTime(m, t); err != nil {
		return nil, err
	}
	end := n.start() + 1
	a := make([][]float64, end+1)
	for from := range a {
		a[from] = make([]float64, end+1)
	}
	split := func(state int) (kind, d, f int) {
		state--
		return state / m.fragments % len(kinds), state / (m.fragments * len(kinds)), state % m.fragments
	}
	a[0][end] = n.hops[Start][End]
	for state := 1; state < end; state++ {
		k, d, f := split(state)
		kind, fragment := kinds[k], m.params.Domains[d].Fragments[f]
		a[0][state] = n.hops[Start][kind.domain] * n.enter(k, d) * fragment.Weight
		a[state][end] = fragment.End() * n.within(d, kind.domain, kind.fragment, End) * n.hops[kind.domain][End]
		for to := 1; to < end; to++ {
			toKind, toD, toF := split(to)
			a[state][to] = n.transition(k, d, f, toKind, toD, toF)
		}
	}
	return a, nil
}
