package coalescent

import (
	"errors"
	"fmt"
)

// ErrNoLength reports a rate per site for data that hold variable sites only.
var ErrNoLength = errors.New("the input holds only variable sites, so a rate per site needs the length of the sequences")

// A Scale gives the worth of the package's units, which are all that sequences
// of one date can tell. Scale{1, 1} leaves them as they are.
type Scale struct {
	Years       float64 // in one unit of time
	Individuals float64 // in one unit of size; haploid, so halve it for a diploid autosome
}

// Length returns S, the number of sites at which a mutation would have been seen,
// or 0 if that is unknown. For an alignment it is the number of complete columns.
// For a list of variable sites, such as a VCF, it is the surveyed length times the
// share of the listed sites that are complete. A positive given replaces the
// number of complete columns or the surveyed length.
func (s *Sites) Length(given int) float64 {
	if given <= 0 {
		if given = s.Complete; s.sparse {
			given = s.Surveyed
		}
	}
	if s.sparse && s.Columns > 0 {
		return float64(given) * float64(s.Complete) / float64(s.Columns)
	}
	return float64(given)
}

// Scale converts with a rate r in substitutions per site per year, the years G of
// a generation, and a length as in [Sites.Length]. A sequence mutates at μ = r S φ
// a year, where φ is the share of the biallelic sites that were kept, the rough
// correction of Specht and Palacios (2025). A unit of time is then 1/μ years and
// a unit of size 1/(μG) individuals.
func (s *Sites) Scale(rate, generation float64, length int) (Scale, error) {
	const tiny, huge = 1e-30, 1e30
	if !(rate > tiny && rate < huge && generation > tiny && generation < huge) {
		return Scale{}, fmt.Errorf("coalescent: the rate %g and the generation time %g must lie between %g and %g", rate, generation, tiny, huge)
	}
	sites, err := s.EffectiveLength(length)
	if err != nil {
		return Scale{}, err
	}
	perYear := rate * sites
	return Scale{Years: 1 / perYear, Individuals: 1 / (perYear * generation)}, nil
}

// EffectiveLength returns Sφ of [Sites.Scale], the factor between the rate of a
// site and the rate at which a sequence gains kept mutations.
func (s *Sites) EffectiveLength(length int) (float64, error) {
	biallelic := len(s.Kept) + s.Count(Conflicting) + s.Count(ForeignRoot)
	switch {
	case length < 0 || length > 0 && length < biallelic:
		return 0, fmt.Errorf("coalescent: a length of %d cannot hold the %d variable sites", length, biallelic)
	case s.Length(length) == 0:
		return 0, fmt.Errorf("coalescent: %w", ErrNoLength)
	case len(s.Kept) == 0:
		return s.Length(length), nil
	}
	return s.Length(length) * float64(len(s.Kept)) / float64(biallelic), nil
}
