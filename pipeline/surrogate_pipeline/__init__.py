"""What joins the stages: the whole workflow, repeats, studies, reports and the workspace index."""
