package packer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestWhatHasFailedIsBoughtOnlyWhereNothingElseWouldDo(t *testing.T) {
	type failures = map[string]int
	for name, tc := range map[string]struct {
		types, zones failures
		headroom     corev1.ResourceList
		pods         []*Pod
		want         []string
	}{
		"a type":                  {types: failures{"c2": 1}, pods: pods("web", 1, "1"), want: []string{"c4/a×1"}},
		"a zone":                  {zones: failures{"a": 1}, pods: pods("web", 1, "1"), want: []string{"c2/b×1"}},
		"the only one that fits":  {types: failures{"c16": 1}, pods: pods("web", 1, "12"), want: []string{"c16/a×1"}},
		"the only one in a limit": {types: failures{"c2": 1}, headroom: list("cpu", "3"), pods: pods("web", 1, "1"), want: []string{"c2/a×1"}},
		"all that fit":            {types: failures{"c8": 2, "c16": 1}, pods: pods("web", 1, "6"), want: []string{"c16/a×1"}},
		"all but the far dearer":  {types: failures{"c2": 2, "c4": 1, "c8": 3}, pods: pods("web", 1, "1"), want: []string{"c4/a×1"}},
		"a zone that pods need": {
			types: failures{"c2": 1}, zones: failures{"a": 1}, pods: pods("web", 3, "1", avoids(corev1.LabelTopologyZone, "web")),
			want: []string{"c4/a×1", "c4/b×1", "c4/c×1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			view := testView()
			view.Pools[0].FailedTypes, view.Pools[0].FailedZones, view.Pools[0].Headroom = tc.types, tc.zones, tc.headroom
			assert.Equal(t, tc.want, bought(Solve(view, tc.pods).Claims))
		})
	}
}
