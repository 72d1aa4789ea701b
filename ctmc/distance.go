package ctmc

import (
	"math"
	"math/bits"

	"gonum.org/v1/gonum/floats"
)

// maxDistance stands for two rows that differ as much as unrelated ones would.
const maxDistance = 5

// Distances returns a function that estimates the substitutions per site between
// rows i and j, for [tree.NeighborJoining]. It corrects the share p of differing
// sites by -b·ln(1 - p/b), with b = 1 - Σπ² (Tajima and Nei 1984), up to a
// distance of 5. Only sites where both rows have a definite state count, and
// rows that share none get a distance typical of the alignment.
func (p *Patterns) Distances() func(i, j int) float64 {
	// For each 64 sites, one word marks the definite states and the others
	// hold their bits, so that rows are compared 64 sites at a time.
	planes := 1 + bits.Len(uint(p.alphabet.Size()-1))
	packed := make([][]uint64, len(p.rows))
	for r, row := range p.rows {
		packed[r] = make([]uint64, (p.Sites()+63)/64*planes)
		for site, pattern := range p.ofSite {
			if s := uint64(row[pattern]); int(s) < p.alphabet.Size() {
				words := packed[r][site/64*planes:][:planes]
				for k := range words {
					words[k] |= ((s<<1 | 1) >> k & 1) << (site % 64)
				}
			}
		}
	}
	compare := func(i, j int) (differing, shared int) {
		x, y := packed[i], packed[j]
		for at := 0; at < len(x); at += planes {
			var differs uint64
			for k := at + 1; k < at+planes; k++ {
				differs |= x[k] ^ y[k]
			}
			both := x[at] & y[at]
			differing, shared = differing+bits.OnesCount64(differs&both), shared+bits.OnesCount64(both)
		}
		return differing, shared
	}
	var usuallyDiffering, usuallyShared int
	for i := range packed {
		differing, shared := compare(i, (i+len(packed)/2)%len(packed))
		usuallyDiffering, usuallyShared = usuallyDiffering+differing, usuallyShared+shared
	}
	freqs := p.Freqs()
	saturation := 1 - floats.Dot(freqs, freqs)
	return func(i, j int) float64 {
		differing, shared := compare(i, j)
		if shared == 0 {
			differing, shared = usuallyDiffering, usuallyShared
		}
		if differing == 0 {
			return 0
		}
		left := max(0, 1-float64(differing)/float64(shared)/saturation)
		return min(maxDistance, -saturation*math.Log(left))
	}
}
