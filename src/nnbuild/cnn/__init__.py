"""Deep convolutional networks of short filters, compiled from ridge functions (docs/cnn.md).

    formula or recording -> fit -> Ridge -> compiler -> CNN -> recover -> Ridge

After Yang et al., UniverApproCNN, which extends Zhou, Universality of deep convolutional neural
networks (2020), to several channels. The rest of the package reaches it through `core.model.KINDS`.
"""
