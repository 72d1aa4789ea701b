package indel

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// A beamSearch finds the ancestor of one set of children.
type beamSearch struct {
	model    *tkf.Model
	children []*beamBranch
	// ahead[c] looks ahead for child c and the next one, in a ring. Two children
	// need only the first.
	ahead []lookAhead

	noOdds []float64 // zeros, for the position before a child's first residue
	sums   []float64 // scratch, by letter
	spots  [2][]spot
}

// A prefix is an unfinished ancestor. nil is the empty one.
type prefix struct {
	before *prefix
	letter seq.Symbol
}

func (p *prefix) spell() (residues []seq.Symbol) {
	for ; p != nil; p = p.before {
		residues = append(residues, p.letter)
	}
	slices.Reverse(residues)
	return residues
}

type hypothesis struct {
	prefix   *prefix
	logFreqs float64   // Σ log π over its letters
	profiles []profile // by child
	// likeliest has for each look-ahead the two positions to which the next letter
	// most likely leads.
	likeliest [][2]int
}

type extension struct {
	from   *hypothesis
	letter seq.Symbol
	rank   float64
}

type finished struct {
	prefix *prefix
	length int
	score  float64 // up to a constant
}

func newBeamSearch(ctx context.Context, m *tkf.Model, children []Descendant) (*beamSearch, error) {
	s := &beamSearch{model: m, noOdds: make([]float64, m.Alphabet().Size()), sums: make([]float64, m.Alphabet().Size())}
	for _, child := range children {
		if !(child.Time >= 0) {
			return nil, fmt.Errorf("indel: time %g must not be negative", child.Time)
		}
		if len(child.Residues) > tkf.MaxLength {
			return nil, fmt.Errorf("indel: a sequence has %d residues, and the limit is %d", len(child.Residues), tkf.MaxLength)
		}
		if _, err := m.LogSinglet(child.Residues); err != nil {
			return nil, err
		}
		child.Time = max(child.Time, tkf.MinTime)
		branch, err := newBeamBranch(m, child)
		if err != nil {
			return nil, err
		}
		s.children = append(s.children, branch)
	}
	if s.ahead = make([]lookAhead, len(children)); len(children) == 2 {
		s.ahead = s.ahead[:1]
	}
	cells := 0.0
	for c := range s.ahead {
		cells += float64(len(children[c].Residues)) * float64(len(children[s.partner(c)].Residues))
	}
	if cells > MaxBeamCells {
		return nil, fmt.Errorf("indel: the beam search would compare %.0f pairs of residues, and the limit is %d", cells, MaxBeamCells)
	}
	for c := range s.ahead {
		var err error
		if s.ahead[c], err = newLookAhead(ctx, m, s.children[c].Descendant, s.children[s.partner(c)].Descendant); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *beamSearch) partner(c int) int { return (c + 1) % len(s.children) }

// run returns the best whole ancestors that it meets, at least one.
func (s *beamSearch) run(ctx context.Context, width int) ([]finished, error) {
	const patience = 12 // letters past the longest child and the best ancestor
	longest, total := 0, 0
	for _, child := range s.children {
		longest, total = max(longest, len(child.Residues)), total+len(child.Residues)
	}
	beam, best := []*hypothesis{s.extend(extension{})}, []finished(nil)
	var extensions []extension
	for length := 0; ; length++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		extensions = extensions[:0]
		for _, h := range beam {
			score := h.logFreqs - float64(len(s.children)-1)*s.model.Rates().LogLength(length)
			for _, p := range h.profiles {
				score += p.end
			}
			if score > logZero || length == 0 {
				best = append(best, finished{h.prefix, length, score})
			}
			extensions = s.appendExtensions(extensions, h)
		}
		slices.SortStableFunc(best, func(a, b finished) int { return cmp.Compare(b.score, a.score) })
		best = best[:min(len(best), width)]
		if length >= total+patience || best[0].score > logZero && length >= max(longest, best[0].length)+patience {
			return best, nil
		}
		slices.SortFunc(extensions, func(a, b extension) int { return cmp.Compare(b.rank, a.rank) })
		beam = beam[:0]
		for _, e := range extensions[:min(len(extensions), width)] {
			beam = append(beam, s.extend(e))
		}
	}
}

// extend returns the hypothesis that e makes. The zero extension gives the empty one.
func (s *beamSearch) extend(e extension) *hypothesis {
	h := &hypothesis{profiles: make([]profile, len(s.children)), likeliest: make([][2]int, len(s.ahead))}
	likeliest := h.likeliest
	if e.from != nil {
		h.prefix, likeliest = &prefix{e.from.prefix, e.letter}, e.from.likeliest
		h.logFreqs = e.from.logFreqs + finiteLog(s.model.Subst().Freq(int(e.letter)))
	}
	for c, child := range s.children {
		var from *profile
		if e.from != nil {
			from = &e.from.profiles[c]
		}
		h.profiles[c] = child.advance(from, e.letter, func(i int) float64 {
			if c < len(s.ahead) {
				return float64(s.ahead[c][i][likeliest[c][1]])
			}
			return float64(s.ahead[0][likeliest[0][0]][i])
		})
	}
	return h
}

// appendExtensions ranks each next letter of h.
func (s *beamSearch) appendExtensions(extensions []extension, h *hypothesis) []extension {
	for letter := range s.sums {
		extensions = append(extensions, extension{h, seq.Symbol(letter), h.logFreqs + finiteLog(s.model.Subst().Freq(letter))})
	}
	added := extensions[len(extensions)-len(s.sums):]
	// In a ring each child is in two pairs.
	weight := float64(len(s.children)) / float64(2*len(s.ahead))
	for c := range s.ahead {
		scale := s.sumAhead(h, c)
		for letter, sum := range s.sums {
			added[letter].rank += weight * (scale + math.Log(sum))
		}
	}
	return extensions
}

// A spot is a cell of a profile, made ready for summing.
type spot struct {
	logWeight  float64
	match, del float64 // shares of the weight
	odds       []float64
}

func (b *beamBranch) appendSpots(spots []spot, p *profile, none []float64) []spot {
	for k, cell := range p.cells {
		s := spot{logWeight: max(cell.match, cell.del), odds: none}
		if s.logWeight > logZero {
			s.match, s.del = math.Exp(cell.match-s.logWeight), math.Exp(cell.del-s.logWeight)
		}
		if i := p.first + k; i > 0 {
			s.odds = b.odds[i-1]
		}
		spots = append(spots, s)
	}
	return spots
}

// sumAhead sets s.sums to Σ u[i]·H[i][j]·v[j] for each next letter, where u and v
// are the profiles of child c and its partner after that letter. It returns the
// logarithm of the factor that it left out.
func (s *beamSearch) sumAhead(h *hypothesis, c int) float64 {
	const margin = 18
	x, y := &h.profiles[c], &h.profiles[s.partner(c)]
	us := s.children[c].appendSpots(s.spots[0][:0], x, s.noOdds)
	vs := s.children[s.partner(c)].appendSpots(s.spots[1][:0], y, s.noOdds)
	s.spots = [2][]spot{us, vs}

	top := logZero
	for k := range us {
		row := s.ahead[c][x.first+k][y.first:][:len(vs)]
		for l := range vs {
			if w := us[k].logWeight + float64(row[l]) + vs[l].logWeight; w > top {
				top, h.likeliest[c] = w, [2]int{x.first + k, y.first + l}
			}
		}
	}
	clear(s.sums)
	for k := range us {
		u, row := &us[k], s.ahead[c][x.first+k][y.first:][:len(vs)]
		for l := range vs {
			if w := u.logWeight + float64(row[l]) + vs[l].logWeight - top; w > -margin {
				v, weight := &vs[l], math.Exp(w)
				for letter := range s.sums {
					s.sums[letter] += weight * (u.match*u.odds[letter] + u.del) * (v.match*v.odds[letter] + v.del)
				}
			}
		}
	}
	return top
}
