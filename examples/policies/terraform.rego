package terraform

changes := [it | some it in input.plan.resource_changes; it.change.actions != ["no-op"]]

destroys contains sprintf("%s would be destroyed.", [it.address]) if {
	not input.run.is_destroy
	some it in changes
	"delete" in it.change.actions
}

too_many contains sprintf("The plan has %d changes.", [count(changes)]) if count(changes) > 20
