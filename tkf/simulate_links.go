package tkf

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

// A strand is a sequence that remembers its domains, fragments and columns.
type strand struct {
	residues []seq.Symbol
	columns  []int32  // of each residue
	classes  []uint16 // of each residue
	ends     []int    // of each fragment, as an index into residues
	domains  []domainSpan
}

// A domainSpan is a domain's type and its end, as an index into the fragments.
type domainSpan struct{ kind, end int }

// row returns the strand with its gaps, given the place of each column.
func (s *strand) row(ranks []int32) []seq.Symbol {
	row := slices.Repeat([]seq.Symbol{seq.Gap}, len(ranks)-1)
	for k, column := range s.columns {
		row[ranks[column]] = s.residues[k]
	}
	return row
}

// sites returns the residues of the fragments from lo up to hi.
func (s *strand) sites(lo, hi int) (begin, end int) {
	if lo > 0 {
		begin = s.ends[lo-1]
	}
	if hi > 0 {
		end = s.ends[hi-1]
	}
	return begin, end
}

// A simulation is that of MixDom. TKF92 is the case of a single domain that is
// never inserted or deleted, which is told by top rates of zero.
type simulation struct {
	MixDomParams
	rng *rand.Rand

	domainWeights   []float64
	fragmentWeights [][]float64

	// after lists the columns in order: after[c] follows c, and column 0
	// stands for both ends. A fresh column goes after the cursor.
	after  []int32
	cursor int32
}

// newSimulation refuses a model that would draw too much. A rare but huge
// fragment or domain is as much trouble as many small ones.
func newSimulation(p MixDomParams, meanLength float64, rng *rand.Rand) (*simulation, error) {
	s := &simulation{MixDomParams: p, rng: rng, after: []int32{0}}
	longest := meanLength
	if s.Mu > 0 {
		longest = max(longest, s.Rates().MeanLength())
	}
	for _, d := range p.Domains {
		var weights []float64
		for _, f := range d.Fragments {
			weights = append(weights, f.Weight)
			longest = max(longest, d.MeanLength(), 1/f.End())
		}
		s.domainWeights, s.fragmentWeights = append(s.domainWeights, d.Weight), append(s.fragmentWeights, weights)
	}
	if longest > maxMeanLength {
		return nil, fmt.Errorf("tkf: a mean length of %.3g is past the limit of %g for simulation", longest, maxMeanLength)
	}
	return s, nil
}

// insertLinks calls insert once with probability first, and each further time
// with probability next.
func (s *simulation) insertLinks(first, next float64, insert func()) {
	for chance := first; s.rng.Float64() < chance; chance = next {
		insert()
	}
}

// evolveLinks passes n links through a branch, calling visit for each of them
// and insert for each fresh link between them.
func (s *simulation) evolveLinks(link Link, n int, visit func(k int, survives bool), insert func()) {
	s.insertLinks(link.Beta, link.Beta, insert)
	for k := range n {
		survives, first := s.rng.Float64() < link.Alpha, link.Gamma
		if survives {
			first = link.Beta
		}
		visit(k, survives)
		s.insertLinks(first, link.Beta, insert)
	}
}

// root draws a sequence from the equilibrium.
func (s *simulation) root() *strand {
	root := new(strand)
	if s.Mu == 0 {
		s.insertDomain(root)
		return root
	}
	kappa, _ := s.Rates().kappa()
	s.insertLinks(kappa, kappa, func() { s.insertDomain(root) })
	return root
}

func (s *simulation) insertDomain(dst *strand) {
	d := draw(s.rng, s.domainWeights)
	kappa, _ := s.Domains[d].Rates().kappa()
	s.insertLinks(kappa, kappa, func() { s.insertFragment(dst, d) })
	dst.domains = append(dst.domains, domainSpan{d, len(dst.ends)})
}

func (s *simulation) insertFragment(dst *strand, d int) {
	types := s.Domains[d].Fragments
	for f := draw(s.rng, s.fragmentWeights[d]); f < len(types); {
		fresh, class := int32(len(s.after)), draw(s.rng, types[f].Classes)
		s.after = append(s.after, s.after[s.cursor])
		s.after[s.cursor], s.cursor = fresh, fresh
		dst.residues = append(dst.residues, s.Classes[class].Draw(s.rng))
		dst.columns, dst.classes = append(dst.columns, fresh), append(dst.classes, uint16(class))

		next, u := types[f].Next, s.rng.Float64()
		for f = 0; f < len(next) && u >= next[f]; f++ {
			u -= next[f]
		}
	}
	dst.ends = append(dst.ends, len(dst.residues))
}

// descend returns what becomes of parent after time t.
func (s *simulation) descend(parent *strand, t float64) (*strand, error) {
	links := make([]Link, len(s.Domains))
	for d, domain := range s.Domains {
		branch, err := domain.Rates().At(t)
		if err != nil {
			return nil, err
		}
		links[d] = branch.Link()
	}
	changed, child := s.substitute(parent, t), new(strand)
	s.cursor = 0
	pass := func(lo, hi int) (begin, end int) {
		if begin, end = parent.sites(lo, hi); end > begin {
			s.cursor = parent.columns[end-1]
		}
		return begin, end
	}
	first := 0 // fragment of the current domain
	visitDomain := func(k int, survives bool) {
		domain := parent.domains[k]
		if survives {
			s.evolveLinks(links[domain.kind], domain.end-first, func(k int, survives bool) {
				if begin, end := pass(first+k, first+k+1); survives {
					child.residues = append(child.residues, changed[begin:end]...)
					child.columns = append(child.columns, parent.columns[begin:end]...)
					child.classes = append(child.classes, parent.classes[begin:end]...)
					child.ends = append(child.ends, len(child.residues))
				}
			}, func() { s.insertFragment(child, domain.kind) })
			child.domains = append(child.domains, domainSpan{domain.kind, len(child.ends)})
		} else {
			pass(first, domain.end)
		}
		first = domain.end
	}
	if s.Mu == 0 {
		visitDomain(0, true)
		return child, nil
	}
	top, err := s.Rates().At(t)
	if err != nil {
		return nil, err
	}
	s.evolveLinks(top.Link(), len(parent.domains), visitDomain, func() { s.insertDomain(child) })
	return child, nil
}

// substitute returns each residue of parent after time t.
func (s *simulation) substitute(parent *strand, t float64) []seq.Symbol {
	byClass := make([][]seq.Symbol, len(s.Classes))
	for k, class := range parent.classes {
		byClass[class] = append(byClass[class], parent.residues[k])
	}
	for class, residues := range byClass {
		if len(residues) > 0 {
			s.Classes[class].Evolve(s.rng, residues, residues, t)
		}
	}
	changed := make([]seq.Symbol, len(parent.residues))
	for k, class := range parent.classes {
		changed[k], byClass[class] = byClass[class][0], byClass[class][1:]
	}
	return changed
}

// ranks returns the place of each column in the alignment.
func (s *simulation) ranks() []int32 {
	ranks := make([]int32, len(s.after))
	for c, rank := s.after[0], int32(0); c != 0; c, rank = s.after[c], rank+1 {
		ranks[c] = rank
	}
	return ranks
}

// singleDomain returns TKF92 in the form that a simulation takes.
func singleDomain(r Rates, classes []*ctmc.Model, weights []float64) MixDomParams {
	return MixDomParams{Classes: classes, Domains: []Domain{{
		Weight: 1, Lambda: r.Lambda, Mu: r.Mu,
		Fragments: []Fragment{{Weight: 1, Next: []float64{r.R}, Classes: weights}},
	}}}
}

func (m *Model) singleDomain() MixDomParams {
	return singleDomain(m.rates, []*ctmc.Model{m.subst}, []float64{1})
}
