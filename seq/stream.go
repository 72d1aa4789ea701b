package seq

import "iter"

// Stream yields families that are in memory, for the calls that otherwise take them
// from [ScanFamilies] or [ScanFiles].
func Stream(families []Family) iter.Seq2[Family, error] {
	return func(yield func(Family, error) bool) {
		for _, f := range families {
			if !yield(f, nil) {
				return
			}
		}
	}
}
