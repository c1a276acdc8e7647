name: medsam
_target_: rbqe.predictors.architectures.medsam.load_medsam
# medsam_vit_b.pth, or a folder or name in the Hugging Face layout.
weights: ${profile.medsam_weights}
